/* What the local and slurm_allocation executors share: a pool of GPUs, and tries that run as forked
 * children of the controller.
 *
 * A try holds a slot, which has its nodes and GPUs. Its process outlives the controller for long
 * enough to stop the ranks in order and to store the outcome. */
#pragma once

#include <sys/types.h>

#include "lib/search/runner.h"

struct rf_slot {
    const struct rf_attempt *attempt; /* It is NULL while the slot is free. */
    pid_t pid;
    bool *nodes;     /* It is true for those that the try lies on. */
    uint64_t *gpus;  /* For each node, it has a bit for each GPU that the try holds. */
    uint32_t serial; /* It tells this try from others in the same slot. */
};

/* Sets up the pool and the search's capacity. `enter` runs in each try's process, and gives it what
 * its slot stands for. */
void rf_pool_open(struct rf_search *search, uint32_t node_count, uint32_t gpus_per_node,
                  struct rf_try_resources (*enter)(const struct rf_slot *slot));

struct rf_slot *rf_slot_of(const struct rf_attempt *attempt);
/* Goes through the reserved and the running slots, beginning from NULL. */
struct rf_slot *rf_pool_next(struct rf_slot *slot);
/* Its try has not ended, and its ranks are not up. Another try's process may ask this too. */
bool rf_slot_is_starting(const struct rf_slot *slot);

/* These are an executor's functions. */
void rf_pool_count_room(struct rf_search *search);
bool rf_pool_reserve(const struct rf_attempt *attempt);
bool rf_pool_start(struct rf_search *search, struct rf_attempt *attempt, struct rf_message *error);
/* It sets `*troubled` if a try was lost or stopped. */
bool rf_pool_poll(struct rf_search *search, bool *troubled);
void rf_pool_stop(struct rf_search *search, bool kills);
