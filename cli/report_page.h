/* Writes the page that `rankfit report --html` asks for, without losing a file to a slip. */
#pragma once

#include <json.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* False, after an error, if the page would overwrite a log or `named`, which may be NULL. */
bool rf_page_path_check(const char *path, const char *named);
/* "-" is the standard output. `mode` is for a new file. Returns the exit status. */
int rf_page_write(const char *path, mode_t mode, void (*write)(json_object *, FILE *),
                  json_object *document);
