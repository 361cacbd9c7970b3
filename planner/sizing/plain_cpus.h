/* This predicts the CPUs that plain Slurm gives a job of a known shape, by its flags and the site's
 * defaults. Where releases differ, it takes the least. CPUs are counted as --cpus-per-task counts
 * them. */
#pragma once

#include "planner/sizing/plain_shape.h"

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
