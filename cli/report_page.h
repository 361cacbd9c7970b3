/* Writes the page that `rankfit report --html` asks for, without losing a file to a slip. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* False, after an error, if the page would overwrite a log or `named`, which may be NULL. */
bool rf_page_path_check(const char *path, const char *named);
/* "-" is the standard output, and `mode` is for a new file. NULL after a failure. */
FILE *rf_page_open(const char *path, mode_t mode);
/* Takes that NULL too. It says how the writing went, and returns the exit status. */
int rf_page_close(FILE *out, const char *path);
