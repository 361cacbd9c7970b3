/* From a request to the job that serves it. Nothing here has state, does I/O or exits. */
#ifndef RANKFIT_PLANNER_PLAN_H
#define RANKFIT_PLANNER_PLAN_H

#include "planner/layout.h"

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
    uint32_t keeps_tasks; /* the job's tasks, nodes and GPUs are Slurm's, and only its CPUs ours */
    struct rf_layout layout;
    uint32_t cpus_per_task;
    uint32_t cpus_per_core; /* as --cpus-per-task counts them */
    struct rf_cpus cpus;
    struct rf_port_range ports;
};

/* A plan, and what the submitter is told about it. */
struct rf_proposal {
    struct rf_plan plan;
    bool advise_only; /* also set when the request is refused */
    char partitions[RF_MAX_LISTED_PARTITIONS * RF_NAME_SIZE];
    uint32_t world_nodes[RF_MAX_WORLDS];
    uint32_t memory_per_node; /* MiB; 0 if unknown */
    uint32_t note_count;
    struct rf_message notes[RF_MAX_NOTES];
};

bool rf_plan_job(const struct rf_site *site, const struct rf_request *request,
                 const struct rf_stated *stated, struct rf_proposal *proposal,
                 struct rf_message *error);

/* The placement that the plan was sized for. */
enum rf_fit rf_plan_place(const struct rf_plan *plan, struct rf_placement **placement);

/* A slot for rf_message_set. When all are taken, the last is used again. */
static inline struct rf_message *rf_proposal_note(struct rf_proposal *proposal)
{
    if (proposal->note_count < RF_MAX_NOTES)
        proposal->note_count++;
    return &proposal->notes[proposal->note_count - 1];
}

/* One world whose tasks each start the ranks of their node. */
static inline bool rf_plan_is_for_launcher(const struct rf_plan *plan)
{
    return rf_request_is_one_world(&plan->request) && plan->layout.tasks_per_node == 1;
}

#endif
