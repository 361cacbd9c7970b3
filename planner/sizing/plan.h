/* From a request to the job that serves it. Nothing here has state, does I/O or exits. */
#pragma once

#include "planner/sizing/layout.h"

enum {
    RF_MAX_NOTES = 8
};

/* Over the whole job: total = loader + ranks + overhead + rounding - shortfall. */
struct rf_cpus {
    uint32_t loader;
    uint32_t ranks;
    uint32_t overhead;
    uint32_t rounding;
    uint32_t shortfall;
    uint32_t total;
    uint32_t kept; /* the part of `rounding` that the user's own flags ask for */
};

/* What stays with the job; see encoding.h. */
struct rf_plan {
    struct rf_request request; /* with every default filled in */
    struct rf_layout layout;
    uint32_t cpus_per_task;
    uint32_t cpus_per_core; /* as --cpus-per-task counts them */
    struct rf_cpus cpus;
    struct rf_port_range ports;

    /* The job's tasks, nodes and GPUs are plain Slurm's; see raising.h. Its one world is then all
     * of its GPUs, and the layout is that of its fullest node. The rest is for such a plan. */
    uint32_t keeps_tasks;
    uint32_t own_cpus_per_task; /* the user's; 0 without the flag */
    uint32_t cpu_multiplier;    /* by which Slurm raises that and the plan's, for MaxMemPerCPU */
    uint32_t cpus_per_gpu;      /* 0 unless the plan has raised them */
    uint32_t cpus_before;       /* on that node without the plan; 0 if the plan changes nothing */
};

/* A plan, and what the submitter is told about it. */
struct rf_proposal {
    struct rf_plan plan;
    bool advise_only;     /* also set when the request is refused */
    bool goes_in_unsized; /* after a failure: there is no plan, but no cause to refuse the job */

    /* For a job that keeps its tasks, if its CPUs are raised. */
    uint32_t tasks;
    bool evens_tasks;      /* it gets as many on each node */
    bool cpus_follow_gpus; /* its CPUs per task mean CPUs per GPU, on several nodes */

    char partitions[RF_MAX_LISTED_PARTITIONS * RF_NAME_SIZE];
    uint32_t world_nodes[RF_MAX_WORLDS];
    uint32_t memory_per_node; /* MiB; 0 if unknown */
    uint32_t note_count;
    struct rf_message notes[RF_MAX_NOTES];
};

/* A slot for rf_message_set. When all are taken, the last is used again. */
static inline struct rf_message *rf_proposal_note(struct rf_proposal *proposal)
{
    if (proposal->note_count < RF_MAX_NOTES)
        proposal->note_count++;
    return &proposal->notes[proposal->note_count - 1];
}

/* Idle ones included. */
static inline uint32_t rf_plan_gpus(const struct rf_plan *plan)
{
    return plan->keeps_tasks ? plan->request.world_sizes[0]
                             : plan->layout.grid.nodes * plan->layout.grid.gpus_per_node;
}

/* For a plan that has raised its job's CPUs: what the fullest node now has. */
static inline uint32_t rf_plan_cpus_after(const struct rf_plan *plan)
{
    return plan->cpus_per_gpu ? plan->cpus_per_gpu * plan->layout.grid.gpus_per_node
                              : plan->cpus_per_task * plan->layout.tasks_per_node;
}

/* One world whose tasks each start the ranks of their node. */
static inline bool rf_plan_is_for_launcher(const struct rf_plan *plan)
{
    return !plan->keeps_tasks && rf_request_is_one_world(&plan->request) &&
           plan->layout.tasks_per_node == 1;
}
