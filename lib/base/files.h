/* Files and folders of the user's. After a failure, errno has its cause too. */
#pragma once

#include <time.h>

#include "lib/base/text.h"

/* NUL-terminated, for the caller to free. */
char *rf_file_read(const char *path, size_t largest, size_t *size, struct rf_message *error);
/* Its last `most` bytes, with NULs made spaces; "" if it cannot be read. For the caller to free. */
char *rf_file_tail(const char *path, size_t most);
/* Whatever happens, a crash of the machine too, the file is then all old or all new. */
bool rf_file_replace(const char *path, const char *data, size_t size, struct rf_message *error);

/* With its parents. */
bool rf_folder_make(const char *path, struct rf_message *error);
/* It follows no link. True if nothing is left. */
bool rf_tree_remove(const char *path);

struct rf_tree {
    uint64_t bytes; /* of its files */
    time_t last_read;
};

struct rf_tree rf_tree_stat(const char *path);
/* Makes its files look as if they had never been read. */
void rf_tree_forget_reads(const char *path);
