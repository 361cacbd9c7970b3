/*
 * A record file of this process: JSON Lines, of which the disk only ever holds whole ones.
 *
 * A line is built field by field, and waits in memory until it is flushed. Every line has its type
 * and its time, and the first has the format's version too. The file is open only during a flush:
 * NFS then shows each line to other nodes, no child inherits it, and a program that closes all
 * descriptors cannot come to own its number. The rankfit command and its monitor use this module
 * too, so it needs libc alone. Nothing here follows the locale or raises a signal.
 *
 * A file has kept lines, and after them a tail, which each flush overwrites in place. So a writer
 * can show its newest figures every few seconds, and yet keep only a few lines in a week.
 */
#ifndef RANKFIT_LINE_FILE_H
#define RANKFIT_LINE_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    LINE_FILE_FORMAT = 1
};

/* Start from all zeros. Until it is placed, and once memory has run out, nothing is written. */
struct line_file {
    char stem[PATH_MAX];
    char path[PATH_MAX + 32];
    bool is_placed;
    off_t size;    /* This counts its kept lines, and is 0 while there is no file. */
    char *waiting; /* These lines are not written yet. The owner frees them. */
    size_t length;
};

/* It will be FOLDER/KIND-HOST-PID[-N].jsonl. False if there is no such folder. */
bool line_file_place(struct line_file *file, const char *folder, const char *kind);

void line_file_begin(struct line_file *file, const char *type);
/* The same for a line whose time is so many microseconds ago. */
void line_file_begin_earlier(struct line_file *file, const char *type, int64_t ago);
/* The number is `value` over 10 to the power of `decimals`. A negative one is written as null. */
void line_file_number(struct line_file *file, const char *key, int64_t value, int decimals);
/* `text` is UTF-8 without control characters, or NULL for null. */
void line_file_text(struct line_file *file, const char *key, const char *text);

/* Both put the waiting lines in place of the tail, and do nothing if there are none. The first
 * keeps them. The second makes them the new tail, unless they begin the file. After
 * false, the lines still wait, errno has the cause, and the old tail may be gone. */
bool line_file_flush(struct line_file *file);
bool line_file_flush_tail(struct line_file *file);
/* Forgets the waiting lines, for a writer that will have newer ones. */
void line_file_drop(struct line_file *file);

#endif
