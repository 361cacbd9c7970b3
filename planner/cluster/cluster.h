/* A cluster, indexed for planning. Nodes with the same CPUs, GPUs and memory make up a shape, and
 * each partition knows how many it has of each. So a request costs the same on any number of
 * nodes, unless its flags pick some of them. For those, every shape, partition, feature and
 * reservation has its nodes as a set of bits. A cluster never changes once it is made. */
#pragma once

#include "planner/cluster/tables.h"
#include "planner/request/site.h"

enum {
    RF_MAX_GPU_TYPES = 8 /* on one node */
};

struct rf_shape {
    uint32_t cpus;
    uint32_t threads_per_core;
    uint32_t least_memory; /* MiB; 0 if unknown. Like nodes differ a little in this. */
    uint32_t most_memory;
    uint32_t gpus; /* of all types, with MIG slices */
    uint32_t type_count;
    struct rf_gpu_kind {
        char name[RF_NAME_SIZE];
        uint32_t count;
        bool is_slice;
    } types[RF_MAX_GPU_TYPES];
    /* A line of rankfit.conf with a GpuType repeats nodes that a line without one has counted. */
    bool only_by_type;
    uint64_t *nodes;
};

struct rf_node_group {
    const char *name;
    uint64_t *nodes;        /* NULL for a reservation that does not confine its jobs */
    uint32_t cpus_per_node; /* of a reservation of cores, on average; otherwise 0 */
};

struct rf_live_partition {
    struct rf_node_group group;
    const char *qos;
    struct rf_partition_settings settings;
    bool hides_nodes; /* powered-down ones, which may have GPUs */
    uint32_t shape_count;
    struct rf_shape_count {
        const struct rf_shape *shape;
        uint32_t nodes;
        uint32_t available;
    } * shapes; /* those with GPUs */
};

struct rf_cluster {
    /* Shorter names come first, so that nodes with consecutive numbers are neighbours. A cluster
     * that rankfit.conf describes has neither names nor sets. */
    const char **node_names;
    uint64_t *consecutive; /* the nodes whose number follows that of the one before */
    uint64_t *unavailable; /* those that are out of service or reserved */
    struct rf_live_partition *partitions;
    struct rf_node_group *features; /* sorted, like the reservations */
    struct rf_node_group *reservations;
    struct rf_accounting accounting;
    uint32_t node_count;
    uint32_t shape_count;
    uint32_t partition_count;
    uint32_t feature_count;
    uint32_t reservation_count;
    bool is_described;
    bool lacked_memory;
    struct rf_block *blocks;
};

/* Both return NULL if memory is out. The second takes the lines that have a shape. */
struct rf_cluster *rf_cluster_create(const struct rf_cluster_tables *tables);
struct rf_cluster *rf_cluster_of_site(const struct rf_site *site);
void rf_cluster_destroy(struct rf_cluster *cluster);

/* For those that make a cluster: zeroed memory that lasts as long as it does, or NULL. */
void *rf_cluster_allocate(struct rf_cluster *cluster, size_t count, size_t size);
/* Adds GPUs to a shape. `type` may be empty. */
void rf_shape_add_gpus(struct rf_shape *shape, const char *type, uint32_t count);
