#ifndef RANKFIT_CLI_WORDS_H
#define RANKFIT_CLI_WORDS_H

#include "planner/text.h"

enum {
    RF_MOST_WORDS = 4096 /* in a list that a user gives */
};

/* A growing NULL-terminated list that owns its strings. Start from all zeros. */
struct rf_words {
    char **items;
    size_t count;
};

void rf_words_add(struct rf_words *words, char *owned);
void rf_words_add_copy(struct rf_words *words, const char *word);
void rf_words_add_all(struct rf_words *words, const struct rf_words *more);
void rf_words_clear(struct rf_words *words);

/* Adds the words of a line, with a shell's quotes and backslashes but none of its other syntax. */
bool rf_words_split(struct rf_words *words, const char *line, struct rf_message *error);

#endif
