/* Nodes of one shape in one partition, and the admin's policy for them. A line of rankfit.conf
 * gives the policy. The shape comes from the cluster, or where there is none, from that line. */
#pragma once

#include "lib/base/text.h"
#include "planner/request/bounds.h"

enum rf_mode {
    RF_MODE_ENFORCE,
    RF_MODE_ADVISE
};
/* From the most lenient to the strictest. */
enum rf_on_excess {
    RF_EXCESS_SHARE,
    RF_EXCESS_REDUCE,
    RF_EXCESS_REJECT
};
enum rf_cpu_unit {
    RF_UNIT_THREAD,
    RF_UNIT_CORE
};

enum rf_report_on {
    RF_REPORT_ON_DP,
    RF_REPORT_ON_GPU
};

struct rf_port_range {
    uint32_t first;
    uint32_t last;
};

/* Below the kernel's ephemeral ports, and clear of PyTorch's defaults, 29400 and 29500. */
enum {
    RF_DEFAULT_FIRST_PORT = 20000,
    RF_DEFAULT_LAST_PORT = 28999
};

/* One of Slurm's limits. Its source is named by `kind` and `name`, as in "QOS " and "short". */
struct rf_limit {
    uint32_t most;
    const char *kind;
    const char *name;
};

#define RF_NO_LIMIT ((struct rf_limit){UINT32_MAX, "", ""})

static inline void rf_limit_tighten(struct rf_limit *limit, struct rf_limit other)
{
    if (other.most < limit->most)
        *limit = other;
}

enum rf_limit_id {
    RF_LIMIT_NODES, /* of a job, like the next two */
    RF_LIMIT_GPUS,
    RF_LIMIT_CPUS,
    RF_LIMIT_NODE_GPUS,
    RF_LIMIT_NODE_CPUS,
    RF_LIMITS
};

/* One partition line, with the global keys filled in. A limit that is not set is RF_UNSET. */
struct rf_partition {
    char name[RF_NAME_SIZE];
    char gpu_type[RF_NAME_SIZE];
    char report_dir[256];
    uint32_t line;
    uint32_t is_default;
    uint32_t exclusive; /* Slurm gives its jobs whole nodes */
    uint32_t nodes;
    uint32_t cpus_per_node;
    uint32_t threads_per_core;
    uint32_t gpus_per_node;
    uint32_t max_cpus_per_gpu;
    uint32_t max_world_size;
    uint32_t mode;      /* enum rf_mode */
    uint32_t on_excess; /* enum rf_on_excess */
    uint32_t cpu_unit;  /* enum rf_cpu_unit */
    uint32_t report;    /* enum rf_report_mode */
    uint32_t report_on; /* enum rf_report_on */
    uint32_t overhead_cpus;
    uint32_t default_workers;
    uint32_t rank_cpus;
    uint32_t default_cpus_per_gpu; /* Slurm's; 0 if not set */
    uint32_t memory_per_node;      /* the three memory sizes are in MiB, and 0 if not set */
    uint32_t default_memory_per_cpu;
    uint32_t max_memory_per_cpu;
    struct rf_port_range ports;

    /* These are worked out for each job. */
    uint32_t even_share; /* of the CPUs, for one GPU */
    uint32_t min_nodes;
    struct rf_limit limits[RF_LIMITS];
};
