/* Runs one try of an attempt to its end, under any executor. */
#pragma once

#include <signal.h>

#include "lib/search/outcome.h"
#include "lib/slurm/allocation.h"

#define RF_KILLED_REASON "the process of rankfit's that ran it was killed"

struct rf_venue {
    const struct rf_allocation *allocation; /* the try's part of a job; NULL for this machine */
    double time_left;                       /* until the job's limit; 0 if there is none */
    void (*on_up)(void);                    /* If it is set, it is called once the ranks are up. */
};

/* Those that stop a search or a try, and SIGCHLD. */
sigset_t rf_search_signals(void);

/* Call it in a process of the try's own, which it changes, with rf_search_signals blocked. The
 * outcome is saved, and given in `outcome` too. */
bool rf_run_try(const struct rf_search *search, const struct rf_attempt *attempt,
                const struct rf_venue *venue, struct rf_outcome *outcome);

/* Runs executor.node_setup on this machine, or with `allocation` once on each of its nodes. */
bool rf_set_up_nodes(const struct rf_search *search, const struct rf_allocation *allocation,
                     struct rf_message *error);
