/* An executor decides where a search's tries run: on this machine, as steps of a job, or as jobs.
 *
 * The search plans which attempts start and on how many GPUs, saves its state, and then calls on
 * its executor through this table of functions. Whoever runs a try calls rf_run_try, which stores
 * its outcome in the search's folder. A new executor is one file, and one word in executor.c. */
#pragma once

#include "lib/base/text.h"

struct rf_search;
struct rf_attempt;

/* One process opens one executor, once. `reserve`, `arrange` and `settle` may be NULL. */
struct rf_executor {
    const char *name; /* as in the search file and the stored state */
    bool makes_steps; /* Its ranks are Slurm's tasks, so pyxis can contain them. */
    bool is_detached; /* Its tries outlive the controller, and advance the search themselves. */

    /* Finds the search's GPUs, world sizes and workers, and sets up the nodes. */
    bool (*open)(struct rf_search *search, struct rf_message *error);
    /* Sets GPUs aside for the attempt, or returns false if they are not free. */
    bool (*reserve)(struct rf_attempt *attempt);
    /* Puts the reserved attempts in the order of their starts. */
    void (*arrange)(struct rf_attempt **chosen, uint32_t count);
    bool (*start)(struct rf_search *search, struct rf_attempt *attempt, struct rf_message *error);
    /* Calls rf_search_collect for each try that has ended, and brings the capacity up to date. It
     * may interrupt the search, and returns whether the state has changed. */
    bool (*poll)(struct rf_search *search);
    /* Asks all tries to pause, or kills them. */
    void (*stop)(struct rf_search *search, bool kills);
    /* Answers any change in what is running. */
    void (*settle)(struct rf_search *search);
};

/* All executors, with NULL at the end, and their names in the same order with '|' between them. */
extern const struct rf_executor *const rf_executors[];
extern const char *const rf_executor_names;

/* `executor` may be NULL, as where the search file names none. */
static inline bool rf_executor_is_detached(const struct rf_executor *executor)
{
    return executor && executor->is_detached;
}

/* Chooses by where this process runs, for a search file that names no executor. */
const struct rf_executor *rf_executor_by_default(void);
