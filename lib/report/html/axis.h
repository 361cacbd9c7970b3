/* An axis of a search's charts. It is a scale, linear or logarithmic, or else has levels: a few
 * values side by side, each named as it was typed. A place on it is a percentage. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

enum {
    RF_MOST_LEVELS = 16 /* The last stands for all further values. */
};

struct rf_axis {
    bool is_log;
    double low, high;
    size_t level_count; /* 0 for a scale */
    const char *levels[RF_MOST_LEVELS];
};

/* `texts` must outlast the axis, and has NULL for what is not given. `scale` is "log" or "linear",
 * or NULL if the values are to tell. */
struct rf_axis rf_axis_of_texts(const char *const *texts, size_t count, const char *scale);
/* Leaves out the worst values if they would flatten the rest. It reorders `values`. */
struct rf_axis rf_axis_of_metric(double *values, size_t count, bool maximise);

/* Both give NAN for what is not on the axis. */
double rf_axis_place(const struct rf_axis *axis, double value);
double rf_axis_place_text(const struct rf_axis *axis, const char *text);
/* Writes a span for each tick. `side` is the CSS property that places it. */
void rf_axis_write(const struct rf_axis *axis, const char *side, FILE *out);
