/* A user's text as a cell of a table. */
#pragma once

#include <stdint.h>
#include <stdio.h>

/* Of UTF-8. */
uint32_t rf_letters_in(const char *text);
/* Padded or cut to `width` letters. */
void rf_print_cell(const char *name, uint32_t width, FILE *out);
/* The apostrophe keeps a spreadsheet from taking the text for a formula. */
void rf_print_csv_text(FILE *csv, const char *text);
