/* This works out which nodes a job's --constraint, --exclude, --nodelist and --reservation leave
 * it, and which of those it has to have. */
#pragma once

#include "planner/cluster/cluster.h"

/* The sets are NULL for a job without those flags. */
struct rf_node_choice {
    uint64_t *allowed;
    uint64_t *listed;              /* it gets all of these */
    uint64_t *wanted;              /* it gets some of these, as under --constraint=big*2 */
    uint64_t *spare;               /* free for the caller's use */
    struct rf_limit cpus_per_node; /* of its reservation */
};

/* Clear the choice after a failure too. Without `error` set, memory is out. */
bool rf_node_choice_make(const struct rf_cluster *cluster, const struct rf_job_flags *flags,
                         struct rf_node_choice *choice, struct rf_message *error);
void rf_node_choice_clear(struct rf_node_choice *choice);
/* Writes the names of those flags that the job has, as "--constraint and --exclude". */
void rf_node_choice_write_flags(const struct rf_job_flags *flags, struct rf_text *text);
