/* Reading record files, which may be torn, or another user's and hold anything. */
#pragma once

#include <stdio.h>

#include "lib/base/json_values.h"
#include "lib/base/string_list.h"

struct rf_record_file {
    FILE *file;
    char *path;
    json_tokener *tokener;
    json_object *line; /* valid until the next is read */
    size_t bytes_left;
    size_t damaged;
    struct rf_strings *warnings;
};

/* The names in `folder` that begin with `prefix`, sorted. False if it cannot be listed. */
bool rf_folder_list(const char *folder, const char *prefix, struct rf_strings *names);
bool rf_is_real_folder(const char *path);
/* Whether the name is KIND-*.jsonl. */
bool rf_is_record_file(const char *name, const char *kind);

/* Reads the first line. If it fails, with a warning where one is due, there is nothing to close. */
bool rf_record_file_open(struct rf_record_file *file, const char *folder, const char *name,
                         struct rf_strings *warnings);
bool rf_record_file_next(struct rf_record_file *file);
void rf_record_file_close(struct rf_record_file *file);

bool rf_line_is(const struct rf_record_file *file, const char *type);
/* NAN and RF_UNSET for what is missing, negative or absurd. */
double rf_line_amount(const struct rf_record_file *file, const char *key);
uint32_t rf_line_count(const struct rf_record_file *file, const char *key);
/* A printable copy, for the caller to free; of `otherwise` if there is none, which may be NULL. */
char *rf_line_text(const struct rf_record_file *file, const char *key, const char *otherwise);
