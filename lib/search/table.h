/* A search for people: its table, and its log as it grows. */
#pragma once

#include <stdio.h>

#include "lib/search/state.h"

/* The table, and what came of the search. */
void rf_table_print(const struct rf_search *search, FILE *out);

struct rf_display {
    bool is_live; /* on a terminal: the table stays below the log's lines */
    long shown;   /* of search.log */
    uint32_t drawn_lines;
};

/* On standard error, from the present end of the log on. */
struct rf_display rf_display_open(const char *folder);
void rf_display_update(struct rf_display *display, const struct rf_search *search);
/* Shows the last lines, and takes the table away. */
void rf_display_close(struct rf_display *display, const char *folder);
