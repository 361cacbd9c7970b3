/* Cutting an allocation into one job step per world, so that none waits on another. */
#ifndef RANKFIT_PLANNER_STEPS_H
#define RANKFIT_PLANNER_STEPS_H

#include "planner/placement.h"

struct rf_node_resources {
    uint32_t cpus;
    uint32_t memory; /* MiB; 0 if Slurm does not count it */
};

struct rf_resources {
    uint32_t node_count;
    const struct rf_node_resources *nodes;
    uint32_t cpus_per_core;
    uint32_t overhead_cpus; /* per node, left to the batch script unless the ranks need them */
};

struct rf_step {
    uint32_t cpus_per_task;
    uint32_t needed_per_task;
};

/* Fills a step per world. CPUs go by need. */
bool rf_steps_cut(const struct rf_request *request, const struct rf_placement *placement,
                  const struct rf_resources *resources, struct rf_step *steps,
                  struct rf_message *error);

#endif
