/* This finds the partitions that a job may run in. Slurm chooses among them later, so one plan has
 * to suit them all. */
#pragma once

#include "planner/cluster/cluster.h"

enum {
    RF_MAX_POSSIBLE_PARTITIONS = 4 * RF_MAX_LISTED_PARTITIONS
};

struct rf_partitions {
    uint32_t count;
    const struct rf_live_partition *list[RF_MAX_POSSIBLE_PARTITIONS]; /* in the user's order */
    struct rf_message left_out; /* why a listed partition is not here; empty if all are */
};

/* Finds those that the job names, or else its default. A job that `keeps_tasks` is not sent
 * anywhere by the plan, so without a default another plugin may send it to any. False if none. */
bool rf_partitions_find(const struct rf_site *site, const struct rf_cluster *cluster,
                        const struct rf_job_flags *job_flags, bool keeps_tasks,
                        struct rf_partitions *partitions, struct rf_message *error);
/* The fix for a job whose partition has no GPUs. */
struct rf_message rf_partitions_suggest(const struct rf_cluster *cluster);
