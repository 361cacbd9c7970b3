/* This asks slurmctld for its nodes, partitions, reservations and limits, as any client would. The
 * answers take slurmctld's locks, so whoever holds those, as job_submit does, must not call it. */
#pragma once

#include "planner/cluster/cluster.h"

/* NULL, with errno set to one of Slurm's, if a question has failed. */
struct rf_cluster *rf_cluster_load(void);
