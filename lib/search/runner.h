/* Runs one try of an attempt to its end, under any executor.
 *
 * It tells the candidate its rung and folders through variables, and starts it as one world. It
 * stops that world on a signal, before the job's time limit, or when it has long stood still.
 * Then it makes an outcome of the world's result and the candidate's files, and stores it. */
#pragma once

#include "lib/search/outcome.h"

struct rf_kept_world;

/* What an executor gives a try to run on. */
struct rf_try_resources {
    const struct rf_allocation *allocation; /* The try's part of a job, or NULL. */
    char *const *environment;               /* NULL stands for this process's. */
    double time_left;                       /* Seconds to the job's limit, or 0 without one. */
    void (*on_up)(void);                    /* If set, this is called once the ranks are up. */
    uint32_t shared_gpu;                    /* as in struct rf_world */
    struct rf_kept_world *kept;             /* as in struct rf_run */
};

/* Call it in a process of the try's own, with the stop signals blocked. It changes that process's
 * folder and output, and returns whether the outcome could be saved. */
bool rf_run_try(const struct rf_search *search, const struct rf_attempt *attempt,
                const struct rf_try_resources *resources, struct rf_outcome *outcome);

/* Runs executor.node_setup on this machine, or once on each node of the allocation. */
bool rf_set_up_nodes(const struct rf_search *search, const struct rf_try_resources *resources,
                     struct rf_message *error);

/* Returns the seconds after which to ask for a pause, so that it is saved within `time_left`. That
 * is infinite if there is no limit, or too little time to do both. */
double rf_time_to_stop(double time_left, double stop_seconds);
