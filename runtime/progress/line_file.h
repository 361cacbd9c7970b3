/*
 * A file of this process that holds whole lines alone, whatever happens to the disk.
 *
 * It is open only during a write: NFS then shows each line to other nodes, no child inherits it,
 * and a program that closes all descriptors cannot come to own its number.
 */
#ifndef RANKFIT_LINE_FILE_H
#define RANKFIT_LINE_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

struct line_file {
    char stem[PATH_MAX];
    char path[PATH_MAX + 32];
    off_t size; /* of its whole lines; 0 while there is no file */
};

/* It will be FOLDER/KIND-HOST-PID[-N].jsonl. False if there is no such folder. */
bool line_file_place(struct line_file *file, const char *folder, const char *kind);

/* `line` ends with a newline. It raises no signal, and leaves errno as it was. */
bool line_file_append(struct line_file *file, const char *line);

#endif
