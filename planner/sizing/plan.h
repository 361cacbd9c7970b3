/* A plan is the planner's result: the job's layout, its CPUs and how they add up. It stays with the
 * job, so that srun and the tasks can act on it later. A proposal adds what matters only at
 * submission. */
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

/* What follows for a job that gets no plan. */
enum rf_plan_failure {
    RF_PLAN_REFUSED,  /* The request is wrong, or the site does not allow it. */
    RF_PLAN_SKIPPED,  /* Plain Slurm could run the job, so it goes in as it is. */
    RF_PLAN_NO_MEMORY /* This says nothing of the request, and another try may succeed. */
};

/* What else a job needs when its CPUs are raised, so that Slurm keeps its nodes and tasks. A 0
 * leaves the flag as it is. */
struct rf_raised_flags {
    uint32_t min_nodes;
    uint32_t max_nodes;
    uint32_t tasks_per_node;
    uint32_t counted_tasks; /* The job's least CPUs are those of this many tasks. */
    /* For a Slurm that packs the tasks onto the first node, and not by the nodes' GPUs. */
    uint32_t cpus_per_gpu_if_packed;
};

/* A plan, how to apply it, and what the submitter is told about it. */
struct rf_proposal {
    struct rf_plan plan;
    struct rf_raised_flags raised;
    bool advise_only; /* also after a failure */
    enum rf_plan_failure failure;
    bool lacks_nodes;        /* the failure is for want of them */
    struct rf_message cause; /* of the last rf_refuse */

    char partitions[RF_MAX_LISTED_PARTITIONS * RF_NAME_SIZE];
    /* These hold the job to the nodes that it is planned for, where its size alone does not. */
    char gpu_type[RF_NAME_SIZE]; /* the user's, if there is one */
    char excluded_nodes[RF_MAX_NODE_LIST];
    uint32_t world_nodes[RF_MAX_WORLDS];
    uint32_t memory_per_node; /* MiB; 0 if unknown */
    uint32_t note_count;
    struct rf_message notes[RF_MAX_NOTES];
};

/* Adds an empty note. When all are taken, the last is used again. */
static inline struct rf_message *rf_proposal_note(struct rf_proposal *proposal)
{
    if (proposal->note_count < RF_MAX_NOTES)
        proposal->note_count++;
    return &proposal->notes[proposal->note_count - 1];
}

#define RF_NOTE(proposal, ...) rf_message_set(rf_proposal_note(proposal), __VA_ARGS__)

/* For a job that one partition cannot take. If another can, the user is told the cause alone. */
static inline bool rf_refuse(struct rf_proposal *proposal, struct rf_message *error,
                             struct rf_message cause, struct rf_message fix)
{
    proposal->cause = cause;
    return RF_FAIL(error, "%s; %s", cause.text, fix.text);
}

/* The job's GPUs, with those that stay idle. */
static inline uint32_t rf_plan_gpus(const struct rf_plan *plan)
{
    return plan->keeps_tasks ? plan->request.world_sizes[0]
                             : plan->layout.grid.nodes * plan->layout.grid.gpus_per_node;
}

/* The CPUs of the fullest node's tasks. */
static inline uint32_t rf_plan_task_cpus(const struct rf_plan *plan)
{
    return plan->cpus_per_task * plan->layout.tasks_per_node;
}

static inline uint32_t rf_plan_tasks(const struct rf_plan *plan)
{
    return plan->layout.grid.nodes * plan->layout.tasks_per_node;
}

/* What the steps of a job whose CPUs were raised can use on its fullest node. */
static inline uint32_t rf_plan_cpus_after(const struct rf_plan *plan)
{
    return plan->cpus_per_gpu ? plan->cpus_per_gpu * plan->layout.grid.gpus_per_node
                              : rf_plan_task_cpus(plan);
}

/* One world whose tasks each start the ranks of their node. */
static inline bool rf_plan_is_for_launcher(const struct rf_plan *plan)
{
    return !plan->keeps_tasks && rf_request_is_one_world(&plan->request) &&
           plan->layout.tasks_per_node == 1;
}
