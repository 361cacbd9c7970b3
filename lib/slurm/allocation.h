/* The Slurm job that this process runs in, as scontrol describes it: its plan, and the CPUs, memory
 * and GPUs that it has on each node. `rankfit run` and a search cut their steps from it. A search
 * also asks how the job stands now, to tell a candidate's own failure from its job's. */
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
    uint32_t spare_gpus;    /* that each step asks for on each node, beyond one for each rank */
    uint32_t cpus_per_core;
    uint32_t cpus_per_task;
    uint32_t overhead_cpus; /* that the plan keeps from the ranks on each node */
    struct rf_node_name *names;
    struct rf_node_resources *resources;
    struct rf_node_gpus *gpus;
};

/* Clear it afterwards, after a failure too. */
bool rf_allocation_read(uint32_t job_id, struct rf_allocation *allocation,
                        struct rf_message *error);
void rf_allocation_clear(struct rf_allocation *allocation);

struct rf_job_status {
    bool is_ending;
    uint32_t node_count;   /* 0 means that it is not known. */
    double time_left;      /* In seconds; 0 means that there is no limit. */
    const char *lost_node; /* A node of `part` that the job no longer has, or NULL. */
};

/* `part` has the nodes to ask about, and may be NULL. A controller that does not answer is taken to
 * mean that all is well. */
struct rf_job_status rf_job_status_of(uint32_t job_id, const struct rf_allocation *part);
