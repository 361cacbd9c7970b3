/* Where a search's tries run. The state is saved before each start. */
#pragma once

#include "lib/search/outcome.h"

struct rf_executor {
    /* Its tries go on without the controller, and carry the search on themselves. */
    bool is_detached;

    /* Finds the search's GPUs, world sizes and workers, and sets up the nodes. */
    bool (*open)(struct rf_search *search, struct rf_message *error);
    /* Brings the capacity up to date. */
    void (*count_room)(struct rf_search *search);
    /* Sets GPUs aside for the attempt's world size. False if they are not free after all. */
    bool (*reserve)(struct rf_search *search, const struct rf_attempt *attempt);
    /* Puts the indexes of the reserved attempts in the order of their starts. May be NULL. */
    void (*arrange)(const struct rf_search *search, size_t *chosen, size_t count);
    bool (*start)(struct rf_search *search, struct rf_attempt *attempt, struct rf_message *error);
    /* Calls rf_search_collect for each try that has ended, and may interrupt the search. True if
     * the state has changed. */
    bool (*poll)(struct rf_search *search);
    /* Asks all tries to pause, or kills them. */
    void (*stop)(struct rf_search *search, bool kills);
    /* After a turn that has changed what runs. May be NULL. */
    void (*settle)(struct rf_search *search);
};

/* One process opens one executor, once. */
extern const struct rf_executor rf_local_executor, rf_allocation_executor, rf_slurm_executor;

static inline const struct rf_executor *rf_executor_of(const struct rf_search *search)
{
    if (search->executor == RF_EXECUTOR_SLURM)
        return &rf_slurm_executor;
    return search->executor == RF_EXECUTOR_LOCAL ? &rf_local_executor : &rf_allocation_executor;
}
