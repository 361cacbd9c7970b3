/* How Slurm's releases differ in what they make of a job's flags. A release is a number, such as
 * 2205. The plugins are built for one, and the command asks for it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How SLURM_TRES_PER_TASK repeats --cpus-per-task, before the count; empty where it does not. */
static inline const char *rf_release_cpus_among_resources(uint32_t release)
{
    return release >= 2405 ? "cpu=" : release >= 2311 ? "cpu:" : "";
}

/* 22.05 gives the first node the tasks of --gpus=6 --ntasks=6 that fit, and 24.11 one per GPU. */
static inline bool rf_release_spreads_tasks_by_gpus(uint32_t release)
{
    return release >= 2302;
}

/* Whether srun takes SLURM_CPUS_PER_TASK for its own --cpus-per-task. */
static inline bool rf_release_steps_inherit_cpus(uint32_t release)
{
    return release >= 2311;
}
