/* A growing list of strings, such as a command's arguments or the names in a folder. It owns its
 * strings and ends with NULL, so `items` can be given to exec. Start from all zeros. */
#pragma once

#include "lib/base/text.h"

enum {
    RF_MOST_WORDS = 4096 /* in a list that a user gives */
};

struct rf_strings {
    char **items;
    size_t count;
};

/* Returns `owned`, which lasts until the list is cleared. */
char *rf_strings_add(struct rf_strings *list, char *owned);
void rf_strings_add_copy(struct rf_strings *list, const char *word);
void rf_strings_add_all(struct rf_strings *list, const struct rf_strings *more);
/* `more` ends with NULL. */
void rf_strings_add_list(struct rf_strings *list, const char *const *more);
#define RF_STRINGS_ADD(list, ...) \
    rf_strings_add_list(list, (const char *const[]){__VA_ARGS__, NULL})
void rf_strings_clear(struct rf_strings *list);

/* Adds the words of a line, with a shell's quotes and backslashes but none of its other syntax. */
bool rf_strings_split(struct rf_strings *list, const char *line, struct rf_message *error);
