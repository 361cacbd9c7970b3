/* The times in which a job stood still because it was suspended. A monitor notes them, and the
 * reader takes them out of every duration, as the GPUs were not the job's to use then. */
#pragma once

#include <stddef.h>

/* Of a job that is suspended very often, one item holds several pauses. It then has fewer `seconds`
 * than lie between its ends. */
struct rf_pause {
    double from, until, seconds;
};

/* Start from all zeros. The owner frees the items. */
struct rf_pauses {
    struct rf_pause *items;
    size_t count;
};

/* What cannot be a pause is left out. */
void rf_pauses_add(struct rf_pauses *pauses, struct rf_pause pause);
/* Sorts them, and leaves each moment once, however many monitors have noted it. */
void rf_pauses_join(struct rf_pauses *pauses);
/* The seconds of joined pauses between two times; 0 if either is NAN. */
double rf_paused_between(const struct rf_pauses *pauses, double from, double until);
