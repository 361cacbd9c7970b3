/* What Slurm says of a cluster, in plain records. The job_submit plugin fills them from Slurm's
 * library and the command from scontrol's text, and cluster.h makes the same of both. A text that
 * Slurm does not have is NULL or empty. */
#pragma once

#include "planner/cluster/quota.h"

struct rf_node_record {
    const char *name;
    const char *gres; /* left out for a node that is only planned for the future */
    const char *features;
    uint32_t cpus; /* that jobs can have, like the memory in MiB */
    uint32_t cpus_per_core;
    uint32_t memory;
    bool is_out; /* down, drained or failing */
};

/* A number that is not set is 0, and memory is in MiB. */
struct rf_partition_settings {
    bool is_default;
    bool exclusive;
    uint32_t min_nodes;
    uint32_t max_nodes;
    uint32_t max_cpus_per_node;
    uint32_t max_memory_per_node;
    uint32_t max_memory_per_cpu;
    uint32_t default_memory_per_cpu;
    uint32_t default_cpus_per_gpu;
};

struct rf_partition_record {
    const char *name;
    const char *nodes;
    const char *qos;
    struct rf_partition_settings settings; /* with the cluster's defaults filled in */
};

/* One whose jobs may also use other nodes is given without its nodes. */
struct rf_reservation_record {
    const char *name;
    const char *nodes;
    uint32_t cpus; /* in all, which may be fewer than its nodes have; 0 if unknown */
    bool is_active;
};

/* The CPUs in a reservation's resources, such as cpu=16; or 0. */
static inline uint32_t rf_reserved_cpus(struct rf_span resources)
{
    struct rf_span entry;
    uint32_t cpus = 0;

    while (rf_span_next(&resources, ",", &entry))
        if (rf_span_skip(&entry, "cpu="))
            rf_span_to_count(entry, UINT32_MAX, &cpus);
    return cpus;
}

struct rf_cluster_tables {
    struct rf_node_record *nodes;
    struct rf_partition_record *partitions;
    struct rf_reservation_record *reservations;
    struct rf_accounting accounting; /* empty unless Slurm enforces limits */
    uint32_t node_count;
    uint32_t partition_count;
    uint32_t reservation_count;
    bool hides_cloud_nodes; /* as Slurm 22.05 does without PrivateData=cloud */
};
