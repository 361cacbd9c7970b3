/* A user's text as a cell of a table, on a terminal or in a CSV file. */
#pragma once

#include <stdint.h>
#include <stdio.h>

/* The columns that UTF-8 takes on a terminal, where a Chinese letter has two. */
uint32_t rf_columns_of(const char *text);
/* Pads or cuts it to `width` columns. The cell has room for the longest name of a candidate. */
struct rf_cell {
    char text[1024];
} rf_cell_of(const char *name, uint32_t width);
/* Quotes it, with an apostrophe in front if a spreadsheet would take it for a formula. */
void rf_print_csv_text(FILE *csv, const char *text);
