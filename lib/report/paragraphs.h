/* Fits text on one screen. Paragraphs are wrapped as they are added, and when they are written, the
 * least important give way until the rest fits. */
#pragma once

#include <stdio.h>

#include "lib/base/text.h"

enum {
    RF_SCREEN_COLUMNS = 79,
    RF_SCREEN_ROWS = 23 /* and the prompt */
};

enum rf_importance {
    RF_ESSENTIAL,
    RF_IMPORTANT,
    RF_USEFUL,
    RF_DETAIL
};

/* Start from all zeros. */
struct rf_paragraphs {
    struct rf_paragraph {
        char *text;
        size_t rows;
        enum rf_importance importance;
    } * paragraphs;
    size_t count;
};

/* A paragraph is wrapped at spaces, and its further rows are indented. */
void rf_paragraphs_add(struct rf_paragraphs *screen, enum rf_importance importance,
                       const char *format, ...) RF_PRINTF(3);
/* Prints what fits, and frees all. */
void rf_paragraphs_write(struct rf_paragraphs *screen, FILE *out);
