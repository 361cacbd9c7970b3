/* A search as people see it: a table of the candidates and their rungs, and search.log as it grows.
 * On a terminal, the table stays below the log's lines and is drawn again in place. */
#pragma once

#include <stdio.h>

#include "lib/base/path.h"
#include "lib/search/state.h"

/* Prints the table, and what came of the search. */
void rf_table_print(const struct rf_search *search, FILE *out);

struct rf_display {
    FILE *out;
    struct rf_path log;
    bool is_live;
    long shown; /* So many bytes of the log have been shown. */
    uint32_t drawn_lines;
};

/* The display shows the log from its present end on. */
struct rf_display rf_display_open(const char *folder, FILE *out);
bool rf_display_is_behind(const struct rf_display *display);
void rf_display_update(struct rf_display *display, const struct rf_search *search);
/* Shows the last lines, and takes the table away. */
void rf_display_close(struct rf_display *display);
