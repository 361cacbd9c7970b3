/* What the sections of the page share: the page, escaping, colours and the ledger's bars. A section
 * that has nothing to show writes nothing. */
#pragma once

#include "lib/base/arithmetic.h"
#include "lib/report/document.h"
#include "lib/report/figures.h"

enum {
    RF_SERIES_COLOURS = 8
};

struct rf_page {
    json_object *report;
    FILE *out;
    size_t series_count;
    const char *coloured[RF_SERIES_COLOURS]; /* the series that went furthest */
};

extern const char rf_html_style[];

void rf_html_summary(const struct rf_page *page);
void rf_html_search(struct rf_page *page);
void rf_html_timeline(const struct rf_page *page);
void rf_html_ledger(const struct rf_page *page);
void rf_html_epochs(const struct rf_page *page);
void rf_html_resources(const struct rf_page *page);
void rf_html_tables(const struct rf_page *page);

/* Every text from the report is escaped by one of these two. The first puts it between two pieces
 * of markup, or writes nothing if it is NULL. The second shortens it. */
void rf_html_text(const char *before, const char *text, const char *after, FILE *out);
struct rf_markup {
    char text[2048];
} rf_html_name(const char *name);

/* A fraction as a CSS percentage, within 0 and 100. */
double rf_html_share(double fraction);
/* The next number that is 1, 2 or 5 times a power of ten. */
double rf_html_tick_step(double least);

/* Writes all that comes before the body's content. */
void rf_html_begin(const char *title, FILE *out);
void rf_html_section(const char *id, const char *heading, const char *explanation, FILE *out);

/* The series of a world or an epoch; "" if it has none. */
const char *rf_html_series_of(json_object *item);
void rf_html_choose_colours(struct rf_page *page);
/* The number in the class c0 to c8, of which the last is grey. */
size_t rf_html_colour_of(const struct rf_page *page, const char *series);
void rf_html_series_keys(const struct rf_page *page);

/* The coloured parts of a ledger, for an element that lays them out. */
void rf_html_ledger_parts(json_object *ledger, FILE *out);
/* Names the parts that the epochs have. */
void rf_html_ledger_keys(const struct rf_page *page);
/* A ledger as a bar and a table of its parts. */
void rf_html_account(json_object *ledger, const char *heading, const char *explanation,
                     bool is_of_epochs, FILE *out);
/* Ends a row, after its label, with the bar and the figures of an epoch, a rung or a world. */
void rf_html_ledger_row(json_object *item, FILE *out);

void rf_html_epoch_table(const struct rf_page *page);
