/* This settles the loader workers of a plan: the count that was asked for or the default, and what
 * becomes of a count whose CPUs a node cannot give. sizing.h and raising.h both use it. */
#pragma once

#include "lib/base/arithmetic.h"
#include "planner/sizing/plan.h"

/* A job's neediest node. Its CPUs are counted as --cpus-per-task counts them. */
struct rf_node_demand {
    uint32_t (*need)(void *context, const struct rf_training *training);
    void *context;
    uint32_t cap;
    struct rf_message limit; /* what stands before `cap` in a message, such as "it can give" */
};

/* Fills in what one CPU, one core and one worker are for this job, and the ranks' own CPUs. */
bool rf_workers_set_units(const struct rf_partition *partition,
                          const struct rf_job_flags *job_flags, struct rf_proposal *proposal,
                          struct rf_message *error);

/* Under --hint=nomultithread, Slurm charges a whole core for each CPU of a task. */
static inline uint32_t rf_threads_per_cpu(const struct rf_partition *partition,
                                          const struct rf_plan *plan)
{
    return rf_max(partition->threads_per_core / plan->cpus_per_core, 1);
}

/* Settles the plan's workers, with a note where they are not what was asked for. False if the
 * site's OnExcess refuses them. */
bool rf_workers_choose(const struct rf_partition *partition, const struct rf_node_demand *demand,
                       struct rf_proposal *proposal, struct rf_message *error);

/* Fills in the terms `loader` and `ranks`. */
void rf_workers_count_terms(const struct rf_request *request, struct rf_cpus *cpus);
