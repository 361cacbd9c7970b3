/* What the local and slurm_allocation executors share: tries as forked children of the controller,
 * and the ledger of the GPUs that they hold. */
#pragma once

#include "lib/search/runner.h"

struct rf_slot {
    const struct rf_attempt *attempt;
    pid_t pid;
    bool *nodes;     /* true for those that it lies on */
    uint64_t *gpus;  /* on each node, a bit for each that it holds */
    uint32_t serial; /* It tells this try from others in the same slot. */
};

/* Sets the ledger up, and the search's capacity: at most `gpus` of those on the nodes. */
void rf_pool_open(struct rf_search *search, uint32_t node_count, uint32_t gpus_per_node);
/* The children close this descriptor of the controller's. */
void rf_pool_hide(int descriptor);

struct rf_slot *rf_slot_of(const struct rf_attempt *attempt);
/* Goes through the reserved and the running, beginning from NULL. */
struct rf_slot *rf_pool_next(struct rf_slot *child);
/* It has not ended, and its ranks are not up. Another try's process may ask this too. */
bool rf_slot_is_starting(const struct rf_slot *child);

void rf_pool_count_room(struct rf_search *search);
bool rf_pool_reserve(struct rf_search *search, const struct rf_attempt *attempt);
/* `enter` runs in the child, and gives it its place. */
bool rf_pool_start(struct rf_search *search, const struct rf_attempt *attempt,
                   struct rf_venue (*enter)(const struct rf_slot *child), struct rf_message *error);
/* `*troubled` is set if a try was lost or stopped. */
bool rf_pool_poll(struct rf_search *search, bool *troubled);
void rf_pool_stop(struct rf_search *search, bool kills);
