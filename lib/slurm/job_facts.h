/* What a report asks the controller about a job: what it was granted, and whether it is still to
 * run. A task's own variables tell neither, as they count only its node's GPUs. */
#pragma once

#include "lib/base/text.h"

/* A heterogeneous job's components are added up. */
struct rf_job_grant {
    uint32_t gpus; /* 0 for shards of a GPU too */
    uint32_t cpus, nodes, components;
    uint32_t start; /* Unix time */
    bool has_script;
};

/* False if there is no answer within a few seconds. */
bool rf_job_grant_ask(uint32_t id, struct rf_job_grant *grant);

enum rf_queue_state {
    RF_QUEUE_NO_ANSWER,
    RF_QUEUE_GONE,
    RF_QUEUE_WAITING,
    RF_QUEUE_RUNNING
};

/* `job` is an id, or an array's task as in 12_3. `reason` gets why a waiting job waits. */
enum rf_queue_state rf_queue_state_ask(const char *job, struct rf_message *reason);
