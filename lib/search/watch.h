/* Follows one try of a script that prints its metric: from rank 0's lines to readings at the rungs,
 * and from those to the moment when the script is to be stopped.
 *
 * Every try trains from the start. One that is repeated passes the rungs that its candidate has
 * done without a new verdict. After the last rung the leader runs to its own end, as it may save
 * only then. A script that ends early has trained all it would, so its last metric stands. */
#pragma once

#include "lib/launch/run.h"
#include "lib/search/outcome.h"
#include "lib/search/pattern.h"

enum {
    RF_KINDS_OF_LINES = 11
};

/* Without a pattern it stays all zeros, and the calls do nothing. */
struct rf_watch {
    const struct rf_search *search;
    const struct rf_attempt *attempt;
    const struct rf_world *world;
    struct rf_pattern *pattern;
    struct rf_line lines[2];
    uint32_t rung, end; /* the next to reach, and the first that is not this try's */
    uint32_t matches;
    double unit, metric; /* of the latest match */
    double rung_started;

    bool is_deaf;    /* The runner sets it: what a script prints on a signal is of no whole unit. */
    bool is_through; /* It has all the readings that this try can give. */
    bool has_overrun;
    bool wants_stop;
    struct rf_outcome failure; /* if it has a reason */

    /* Until the first match, these tell whether one is overdue, and what came instead. */
    double next_look;
    struct rf_message overdue;
    struct rf_message kinds[RF_KINDS_OF_LINES];
    uint32_t kind_count;
};

/* Call it before the world starts. */
void rf_watch_begin(struct rf_watch *watch, const struct rf_search *search,
                    const struct rf_attempt *attempt, struct rf_world *world);
/* Call it about once a second. */
bool rf_watch_wants_stop(struct rf_watch *watch);
/* Corrects the outcome that the world's end has given, and frees the watch. `has_succeeded` says
 * that all ranks exited with status 0. */
void rf_watch_end(struct rf_watch *watch, bool has_succeeded, struct rf_outcome *outcome);
