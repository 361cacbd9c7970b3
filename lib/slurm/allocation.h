/* The Slurm job that this process runs in, as scontrol describes it: its plan, and the CPUs, memory
 * and GPUs that it has on each node. `rankfit run` and a search cut their steps from it. */
#pragma once

#include "planner/ranks/steps.h"
#include "planner/sizing/plan.h"

struct rf_node_name {
    char name[RF_HOST_SIZE];
    char address[RF_HOST_SIZE];
};

struct rf_allocation {
    uint32_t job_id;
    double start; /* Unix time; 0 if it is not known */
    bool has_plan;
    struct rf_plan plan;
    bool inside_step; /* which holds CPUs and GPUs, unlike a batch script or salloc's shell */
    bool needs_pmix;  /* the backend is MPI, and neither the user nor the site has chosen a type */
    uint32_t node_count;
    uint32_t gpus_per_node; /* on the node with the fewest */
    uint32_t cpus_per_core;
    struct rf_node_name *names;
    struct rf_node_resources *resources;
    struct rf_node_gpus *gpus;
};

/* Clear it afterwards, after a failure too. */
bool rf_allocation_read(uint32_t job_id, struct rf_allocation *allocation,
                        struct rf_message *error);
void rf_allocation_clear(struct rf_allocation *allocation);
