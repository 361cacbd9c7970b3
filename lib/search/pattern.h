/* objective.pattern: from a program's output to its finished lines, and from a line to a metric.
 *
 * A line is what a terminal would show of it when it ends. So a progress bar counts once, as it was
 * last drawn, and colours do not count at all. Patterns have Python's syntax, by PCRE2. */
#pragma once

#include "lib/base/text.h"

/* Of a longer line, the middle is left out. */
#define RF_LONGEST_LINE ((size_t)256 * 1024)

/* One stream's line so far. Start from all zeros, and free `text` in the end. */
struct rf_line {
    char *text;
    size_t length;
    bool is_finished;
    bool is_redrawn; /* The next letter begins it anew. */
    bool is_bar;     /* That has happened. */
    char escape;     /* the kind of escape sequence that is under way, or 0 */
};

/* Takes text off `rest`, and returns true if that has finished the line, which lasts until the next
 * call. */
bool rf_line_take(struct rf_line *line, struct rf_span *rest);

struct rf_pattern;

/* Returns NULL if it is no regular expression, or if it leaves open which group is the metric. */
struct rf_pattern *rf_pattern_create(const char *text, struct rf_message *error);
void rf_pattern_destroy(struct rf_pattern *pattern);
bool rf_pattern_has_unit(const struct rf_pattern *pattern);

enum rf_match {
    RF_NO_MATCH, /* or one with a word where a number should be, as in a table's heading */
    RF_MATCH,
    RF_BAD_MATCH /* The pattern is at fault, and `error` says how. */
};

/* The metric may be NaN or infinite. `unit` is set only if the pattern has that group. */
enum rf_match rf_pattern_match(struct rf_pattern *pattern, struct rf_line *line, double *metric,
                               double *unit, struct rf_message *error);
