/* A layout says how many nodes a job with worlds takes, and how many GPUs and tasks it has on each.
 * All nodes are alike, as Slurm's flags can say nothing else. The search tries each number of GPUs
 * per node, and keeps the best that holds the worlds and agrees with the job's own flags. */
#pragma once

#include "planner/request/job_flags.h"
#include "planner/request/site.h"
#include "planner/sizing/placement.h"

struct rf_layout {
    struct rf_grid grid;
    uint32_t tasks_per_node;
};

/* The best has the fewest idle GPUs, then the fewest nodes. If `effort` runs out, it is the best so
 * far. */
enum rf_fit rf_layout_find(const struct rf_request *request, const struct rf_job_flags *job_flags,
                           const struct rf_partition *partition, uint32_t *effort,
                           struct rf_layout *layout);

/* The arguments with which rf_layout_find has found none. */
struct rf_failed_layout {
    const struct rf_request *request;
    const struct rf_job_flags *job_flags;
    const struct rf_partition *partition;
    bool world_is_implied; /* A search takes its GPUs from the flags, so it needs them. */
    uint32_t *effort;
};

/* Says why a partition with GPUs has none, and as the fix names the nearest request that works. */
void rf_layout_explain(const struct rf_failed_layout *failed, struct rf_text *cause,
                       struct rf_text *fix);
