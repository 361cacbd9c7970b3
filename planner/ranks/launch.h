/* A launch describes one world as it is started: its size, its training and where its ranks meet.
 * With a task's own numbers, that is all that is needed to set up a rank. */
#pragma once

#include "planner/request/request.h"

/* Marks a step that the rankfit command starts, which SPANK leaves alone. */
#define RF_OWN_STEP_VARIABLE "RANKFIT_OWN_STEP"

struct rf_launch {
    struct rf_training training;
    uint32_t world;
    uint32_t world_size;
    uint32_t nodes;
    uint32_t for_launcher; /* a task per node, which starts that node's ranks */
    uint32_t bind;
    /* The job has no other world, so the user's own MASTER_ADDR and MASTER_PORT can stand. */
    uint32_t only_world;
    uint32_t port;
    char address[RF_HOST_SIZE];
    char run_id[96];
};

/* A task of that world. A launcher's task has only a node. */
struct rf_task {
    uint32_t node;
    uint32_t local_rank;
    uint32_t ranks[RF_MAX_GPUS_PER_NODE]; /* of all the tasks on the node, by local rank */
};

static inline uint32_t rf_launch_ranks_per_node(const struct rf_launch *launch)
{
    return launch->world_size / launch->nodes;
}

/* The task of `rank` when each node has a run of consecutive ranks. */
static inline struct rf_task rf_task_in_block(const struct rf_launch *launch, uint32_t rank)
{
    uint32_t count = rf_launch_ranks_per_node(launch);
    struct rf_task task = {rank / count, rank % count, {0}};

    for (uint32_t local = 0; local < count; local++)
        task.ranks[local] = task.node * count + local;
    return task;
}
