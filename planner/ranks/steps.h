/* This cuts an allocation into one job step for each world, so that none waits on another. It
 * decides each step's CPUs, and the order in which the steps are made. */
#pragma once

#include "planner/sizing/placement.h"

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

/* Fills in a step for each world, and shares each node's CPUs among them by their need. */
bool rf_steps_cut(const struct rf_request *request, const struct rf_placed_world *placement,
                  const struct rf_resources *resources, struct rf_step *steps,
                  struct rf_message *error);

struct rf_node_gpus {
    uint64_t free;       /* a bit for each of the job's GPUs that no step holds, by Slurm's index */
    uint32_t per_socket; /* 0 if not known */
    /* rf_steps_schedule keeps those of the node's latest step here. Both start from 0. */
    uint32_t wave;
    uint32_t ranks;
};

/* Takes the GPUs that Slurm gives the node's next step: the free ones with the lowest indexes. */
uint64_t rf_steps_take_gpus(struct rf_node_gpus *node, uint32_t count);

/* A step cannot name its GPUs, so the order in which the steps are made decides where each world
 * lies. This finds an order that spreads the worlds over few sockets, and takes their GPUs from
 * `nodes`. `waves` count from 1. The steps of a wave may start together, once the earlier exist. */
void rf_steps_schedule(const struct rf_placed_world *worlds, uint32_t count,
                       struct rf_node_gpus *nodes, uint32_t *waves);
