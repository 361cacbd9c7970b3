#pragma once

#include "lib/base/text.h"

enum {
    RF_MOST_WORDS = 4096 /* in a list that a user gives */
};

/* A growing NULL-terminated list that owns its strings. Start from all zeros. */
struct rf_strings {
    char **items;
    size_t count;
};

void rf_strings_add(struct rf_strings *words, char *owned);
void rf_strings_add_copy(struct rf_strings *words, const char *word);
void rf_strings_add_all(struct rf_strings *words, const struct rf_strings *more);
void rf_strings_clear(struct rf_strings *words);

/* Adds the words of a line, with a shell's quotes and backslashes but none of its other syntax. */
bool rf_strings_split(struct rf_strings *words, const char *line, struct rf_message *error);
