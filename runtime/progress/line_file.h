/*
 * A record file of this process: JSON Lines, of which the disk only ever holds whole ones.
 *
 * A line is built field by field, and waits in memory until it is flushed. Every line has its type
 * and its time, and the first has the format's version too. The file is open only during a flush:
 * NFS then shows each line to other nodes, no child inherits it, and a program that closes all
 * descriptors cannot come to own its number. The rankfit command and its monitor use this module
 * too, so it needs libc alone. Nothing here follows the locale or raises a signal.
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
    off_t size;    /* This counts its whole lines, and is 0 while there is no file. */
    char *waiting; /* These lines are not written yet. The owner frees them. */
    size_t length;
};

/* It will be FOLDER/KIND-HOST-PID[-N].jsonl. False if there is no such folder. */
bool line_file_place(struct line_file *file, const char *folder, const char *kind);

void line_file_begin(struct line_file *file, const char *type);
/* The number is `value` over 10 to the power of `decimals`. A negative one is written as null. */
void line_file_number(struct line_file *file, const char *key, int64_t value, int decimals);
/* `text` is UTF-8 without control characters, or NULL for null. */
void line_file_text(struct line_file *file, const char *key, const char *text);

/* After false, the lines still wait. */
bool line_file_flush(struct line_file *file);

#endif
