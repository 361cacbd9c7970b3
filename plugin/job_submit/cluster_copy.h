/* job_submit runs under slurmctld's locks, and Slurm's public calls for its tables need those very
 * locks. So a thread of ours makes the calls, and keeps a copy of the cluster for job_submit. It
 * loads one at once when an admin has changed a partition or a reservation, as a reconfigure does,
 * and every few seconds for the rest. job_submit never waits for it. */
#pragma once

#include "planner/cluster/cluster.h"

struct rf_cluster_copy {
    const struct rf_cluster *cluster; /* NULL until the first load has succeeded */
    bool newer_is_due;                /* the cluster has just changed, and is being loaded */
};

void rf_cluster_copy_start(void);
/* This does not wait for the thread, which may be waiting for a lock that the caller holds. */
void rf_cluster_copy_stop(void);
/* The copy stays as it is until it is released, and only one caller holds it at a time. */
struct rf_cluster_copy rf_cluster_copy_hold(void);
void rf_cluster_copy_release(void);
