/* The GPUs of the local and slurm_allocation executors, and which of them each try holds. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "lib/launch/gpu_part.h"
#include "lib/search/gpu_health.h"
#include "lib/search/runner.h"

struct rf_slot {
    struct rf_attempt *attempt; /* NULL while the slot is free */
    pid_t pid;
    struct rf_placed_world placed;
    uint32_t held;  /* places on each of its nodes, of which it may use only some */
    uint32_t place; /* its own among the node's, where GPUs are shared */
    uint32_t spare; /* Of those, so many are there for the ranks to avoid the suspects. */
    char *avoided;  /* the names of the GPUs that it must not use */
    uint64_t *gpus; /* The GPUs that the try holds, as bits for each of the pool's nodes. */
    /* All tries' processes share `*starting`. It equals `serial` until the ranks are up or the try
     * has ended, and the serial tells this try from a later one in the same slot. */
    atomic_uint *starting;
    uint32_t serial;
    bool is_dismissed;  /* Its attempt was displaced, and its try has been asked to pause. */
    int link, far_link; /* Unless 0, its process may stay for another try; see warm_slots.h. */
};

/* A process has one pool. An executor sets its first five members, and then opens it. */
extern struct rf_pool {
    uint32_t node_count;
    uint32_t gpus_per_node;
    /* Runs in each try's process, and gives it what its slot stands for. */
    struct rf_try_resources (*enter)(const struct rf_slot *slot);
    /* Gives a bit for each of the node's GPUs that is among the named ones. */
    uint64_t (*bits_on)(uint32_t node, const char *gpus);
    /* If tries can name their GPUs, this picks the slot's, and returns false if too few are free.
     */
    bool (*pick)(struct rf_slot *slot);

    const struct rf_search *search;
    uint32_t *free; /* places of each node, which are its GPUs unless candidates share them */
    struct rf_slot *slots, *slots_end;
    bool troubled; /* The last poll has found a try that was lost or stopped. */
} rf_pool;

struct rf_slot *rf_slot_of(const struct rf_attempt *attempt);
bool rf_slots_share_node(const struct rf_slot *one, const struct rf_slot *other);
