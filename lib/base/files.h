/* The command's work on files and folders: reading with an error message, replacing a file safely,
 * and listing, measuring and removing folders. The plugins must not use it, as it ends the process
 * when memory is out; they have read_file.h. */
#pragma once

#include <time.h>

#include "lib/base/path.h"
#include "lib/base/string_list.h"

/* Reads a file of any type as rf_read_whole does, and leaves the cause of a failure in errno. */
char *rf_file_read(const char *path, size_t largest, size_t *size, struct rf_message *error);
/* Its last `most` bytes, with NULs made spaces; "" if it cannot be read. For the caller to free. */
char *rf_file_tail(const char *path, size_t most);
/* Whatever happens, a crash of the machine too, the file is then all old or all new. */
bool rf_file_replace(const char *path, const char *data, size_t size, struct rf_message *error);

/* `name` if it is absolute, else that name in the folder of `file`. */
struct rf_path rf_path_from(const char *file, const char *name);
/* Looks on PATH, and gives "" if it is not there. */
struct rf_path rf_program_find(const char *name);
/* Makes its parents too. */
bool rf_folder_make(const char *path, struct rf_message *error);
/* Adds the names in `folder` that begin with `prefix`, sorted. False if it cannot be listed. */
bool rf_folder_list(const char *folder, const char *prefix, struct rf_strings *names);
/* False for a link to a folder. */
bool rf_is_real_folder(const char *path);
/* It follows no link. True if nothing is left. */
bool rf_tree_remove(const char *path);

struct rf_tree {
    uint64_t bytes; /* of its files */
    time_t last_read, last_written;
};

struct rf_tree rf_tree_stat(const char *path);
/* Makes its files look as if they had never been read. */
void rf_tree_forget_reads(const char *path);
