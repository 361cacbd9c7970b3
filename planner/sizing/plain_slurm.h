/* This predicts what plain Slurm makes of a job's flags: its nodes, their tasks and GPUs, and CPUs.
 *
 * Some flags leave that open. Under --gpus=6 Slurm may give one node 4 and the other 2, and under
 * --nodes=2 --ntasks=8 it spreads the tasks as it likes. So a shape holds bounds. */
#pragma once

#include "planner/request/job_flags.h"
#include "planner/request/site.h"

struct rf_plain_shape {
    uint32_t nodes;          /* the fewest that hold the job */
    uint32_t nodes_if_small; /* the same on the smallest nodes that it may get */
    uint32_t gpus;           /* on the fewest nodes, like `tasks` */
    uint32_t tasks;
    uint32_t fewest_gpus; /* on one node, like the next two */
    uint32_t most_gpus;
    uint32_t tasks_per_node; /* the fullest node's, or the average where Slurm spreads them */
    bool counts_tasks;       /* some flag does; without one, there is a task per node */
    bool tasks_follow_gpus;  /* so many for each GPU, or so many GPUs for each */
    bool tasks_are_even;     /* every node has the CPUs of `tasks_per_node` tasks */
};

/* `node_cpus` is a node's CPUs as this job counts them. False if the job has no GPUs, or more than
 * a plan can hold. */
bool rf_plain_shape_find(const struct rf_job_flags *job_flags, const struct rf_partition *partition,
                         uint32_t node_cpus, struct rf_plain_shape *shape,
                         struct rf_message *error);

/* CPUs are counted as --cpus-per-task counts them. */
struct rf_plain_cpus {
    uint32_t fullest; /* on the node with the most GPUs, in whole cores */
    uint32_t total;
    uint32_t possible;       /* on that node, if Slurm grants all that the flags may mean */
    uint32_t per_gpu;        /* the user's or the site's, where that counts; else 0 */
    uint32_t for_memory;     /* on a node, for its --mem under MaxMemPerCPU */
    uint32_t multiplier;     /* by which Slurm raises --cpus-per-task for MaxMemPerCPU */
    uint32_t memory_per_cpu; /* MiB; 0 if the job's memory does not grow with its CPUs */
};

struct rf_plain_cpus rf_plain_cpus_count(const struct rf_job_flags *job_flags,
                                         const struct rf_partition *partition,
                                         const struct rf_plain_shape *shape,
                                         uint32_t cpus_per_core);
