/* What a monitor measures once for all its tasks: the GPUs, the memory of the job's cgroup,
 * /dev/shm and the pauses. */
#pragma once

#include "agent/monitor/gpus.h"
#include "agent/monitor/memory.h"
#include "agent/monitor/suspension.h"

struct rf_measured_node {
    struct rf_gpus_seen gpus;
    struct rf_suspension suspension;
    struct rf_cgroup cgroup;
    struct rf_cgroup_meter job_memory;
    double oom_kills, step_oom_kills, earlier_step_oom_kills, earlier_node_oom_kills;
    double memory_limit, step_memory_limit;
    double shm_size, shm_peak;
};

void rf_measured_node_open(struct rf_measured_node *node);
void rf_measured_node_sample_memory(struct rf_measured_node *node);
/* Looks at /dev/shm as that process sees it, which may be in a container. */
void rf_measured_node_look_at_shm(struct rf_measured_node *node, pid_t pid);
/* Adds a `node` line. */
void rf_measured_node_write(const struct rf_measured_node *node, struct rf_writer *writer);
