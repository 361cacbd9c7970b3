/* How many nodes a job takes, and how many GPUs and tasks on each. */
#pragma once

#include "planner/request/job_flags.h"
#include "planner/request/site.h"
#include "planner/sizing/placement.h"

struct rf_layout {
    struct rf_grid grid;
    uint32_t tasks_per_node;
};

/* The fewest idle GPUs, then the fewest nodes; or the best so far when `effort` runs out. */
enum rf_fit rf_layout_find(const struct rf_request *request, const struct rf_job_flags *job_flags,
                           const struct rf_partition *partition, uint32_t *effort,
                           struct rf_layout *layout);

#define RF_NO_GPUS_REFUSAL "partition %s has no GPUs; name another with --partition"

struct rf_failed_layout {
    const struct rf_request *request;
    const struct rf_job_flags *job_flags;
    const struct rf_partition *partition;
    bool world_is_implied; /* a search's, by the GPU flags, so the job cannot do without them */
    uint32_t *effort;
};

/* Says why rf_layout_find found none, and names the nearest request that works. */
void rf_layout_explain(const struct rf_failed_layout *failed, struct rf_message *error);
