/* How a running job stands now: whether it is ending, which nodes it still has, and how long. A
 * search asks, to tell a candidate's own failure from its job's. */
#pragma once

#include "lib/slurm/allocation.h"

struct rf_job_status {
    bool is_ending;
    uint32_t node_count;   /* It is 0 if that is not known. */
    double time_left;      /* It is in seconds, and 0 if there is no limit. */
    const char *lost_node; /* It is one of the part's that the job has no more, or NULL. */
};

/* `part` has the nodes to ask about, and may be NULL. A controller that does not answer is taken to
 * mean that all is well. */
struct rf_job_status rf_job_status_of(uint32_t job_id, const struct rf_allocation *part);
