/* A job's flags are what the user has asked for with Slurm's own options, such as --nodes and
 * --gres. A plan keeps them, and fills in what they leave open. */
#pragma once

#include "planner/request/gpus.h"

/* Zero means that a flag was not given. The numbers are untrusted and may have any size. */
struct rf_job_flags {
    const char *partitions; /* a comma list, or NULL for the default */
    const char *constraint;
    const char *listed_nodes;
    const char *excluded_nodes;
    const char *reservations;
    const char *qos;
    const char *account;
    uint32_t user;
    uint32_t min_nodes;
    uint32_t max_nodes;
    uint32_t tasks;
    uint32_t tasks_per_node;
    uint32_t tasks_per_gpu;
    struct rf_gpus gpus;
    struct rf_gpus gpus_per_node;
    struct rf_gpus gpus_per_task;
    uint32_t cpus_per_task;
    uint32_t cpus_per_gpu;
    uint32_t cpus_per_node;
    uint32_t threads_per_core;
    uint32_t memory_per_node; /* MiB, like the next two */
    uint32_t memory_per_cpu;
    uint32_t memory_per_gpu;
    bool all_memory; /* --mem=0 */
    bool exclusive;
    bool overcommit;
    bool task_per_core;   /* --ntasks-per-core=1 */
    bool binds_gpus;      /* --gpu-bind */
    bool spreads_tasks;   /* over more nodes than their CPUs take, as --ntasks-per-socket may */
    bool stays_near_gpus; /* its CPUs must be on its GPUs' sockets */
};

struct rf_job_flags_size {
    uint32_t nodes;
    uint32_t gpus;
    uint32_t cpus;
};

/* Refuses what no plan can keep. */
bool rf_job_flags_check(const struct rf_job_flags *job_flags, struct rf_message *error);
/* Returns "" if no flag names a type. */
const char *rf_job_flags_gpu_type(const struct rf_job_flags *job_flags);
/* All the GPUs that the flags ask for, or 0 if they ask for none. */
uint64_t rf_job_flags_gpu_total(const struct rf_job_flags *job_flags);
/* MiB, or 0 if the job's memory does not grow with its CPUs. */
uint32_t rf_job_flags_memory_per_cpu(const struct rf_job_flags *job_flags, uint32_t by_default);
/* The least that the flags get a job. */
struct rf_job_flags_size rf_job_flags_size(const struct rf_job_flags *job_flags);
/* Writes the flags that bear on the layout, each after a space. */
void rf_job_flags_write_shape(const struct rf_job_flags *job_flags, struct rf_text *text);
