/* Reads one file of records, which has a JSON object on each line. The file may have been cut short
 * by a kill, or be another user's and hold anything. So lines and values have bounds, and what is
 * damaged is skipped with a warning. Its writer may be rewriting its last lines just now. */
#pragma once

#include "lib/base/files.h"
#include "lib/base/json_values.h"

struct rf_record_file {
    char *text;
    struct rf_span unread;
    struct rf_path path;
    json_tokener *tokener;
    json_object *line; /* valid until the next is read */
    size_t damaged;
    struct rf_strings *warnings;
};

/* Whether the name is PREFIX-*.jsonl. */
bool rf_is_record_file(const char *name, const char *prefix);
bool rf_is_any_record_file(const char *name);
bool rf_folder_has_records(const char *folder, const char *kind);

/* Reads the first line. If it fails, with a warning where one is due, there is nothing to close. */
bool rf_record_file_open(struct rf_record_file *file, const char *folder, const char *name,
                         struct rf_strings *warnings);
bool rf_record_file_next(struct rf_record_file *file);
void rf_record_file_close(struct rf_record_file *file);

/* These read the current line. */
bool rf_line_is(const struct rf_record_file *file, const char *type);
/* NAN and RF_UNSET for what is missing, negative or absurd. */
double rf_line_amount(const struct rf_record_file *file, const char *key);
uint32_t rf_line_count(const struct rf_record_file *file, const char *key);
/* As much of the text as fits, made printable; empty if there is none. */
void rf_line_copy(const struct rf_record_file *file, const char *key, char *buffer, size_t size);
/* A printable copy, for the caller to free; of `otherwise` if there is none, which may be NULL. */
char *rf_line_text(const struct rf_record_file *file, const char *key, const char *otherwise);
