/* The times in which a job stood suspended, as its monitors have seen them. A training's own clock
 * runs on meanwhile, so the readers take them out of whatever it has booked them as. */
#pragma once

#include <stddef.h>

/* Start from all zeros, and free `items`. */
struct rf_pauses {
    struct rf_pause {
        double start, end; /* Unix times */
        double earlier;    /* the seconds of all pauses before it */
    } * items;
    size_t count;
};

/* It ignores one that has no length, or NAN. */
void rf_pauses_add(struct rf_pauses *pauses, double start, double end);
/* Each monitor of a job reports the same pause. This leaves it once, and must precede the next. */
void rf_pauses_join(struct rf_pauses *pauses);
/* The paused seconds between two times; 0 if either is NAN. */
double rf_pauses_within(const struct rf_pauses *pauses, double from, double until);
