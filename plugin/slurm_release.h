/* This includes Slurm's public headers, declares what they leave out, and holds all that differs
 * between Slurm's releases. */
#pragma once

/* From 26.05, Slurm's functions take a plain job id only with this. */
#define SLURM_BACKWARD_COMPAT
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <stdbool.h>

/* Slurm frees what a job holds with its own allocator. It exports these for plugins, but declares
 * them in no installed header. Like all of Slurm's allocations, they abort when memory is out. */
char *slurm_xstrdup(const char *text);
char *slurm_xstrdup_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));
void slurm_xfree(void **pointer);
void *slurm_xrecalloc(void **pointer, size_t count, size_t size, bool clear, bool may_fail,
                      const char *file, int line, const char *function);

/* slurm.conf as this process has read it, be it configless. Weak, as only Slurm's own programs
 * have it. */
extern slurm_conf_t slurm_conf __attribute__((weak));

#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 11, 0)
#define RF_GPU_RESOURCE "gres/gpu"
#else
#define RF_GPU_RESOURCE "gres:gpu"
#endif

#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 2, 0)
#define RF_JOB_MODIFY_MESSAGE , char **message __attribute__((unused))
#else
#define RF_JOB_MODIFY_MESSAGE
#endif

/* How SLURM_TRES_PER_TASK repeats --cpus-per-task, before the count; empty where it does not. */
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(24, 5, 0)
#define RF_CPUS_AMONG_RESOURCES "cpu="
#elif SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 11, 0)
#define RF_CPUS_AMONG_RESOURCES "cpu:"
#else
#define RF_CPUS_AMONG_RESOURCES ""
#endif

/* 22.05 gives the first node the tasks of --gpus=6 --ntasks=6 that fit, and 24.11 one per GPU. */
#define RF_SPREADS_TASKS_BY_GPUS (SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 2, 0))

/* Whether srun takes SLURM_CPUS_PER_TASK for its own --cpus-per-task. */
#define RF_STEPS_INHERIT_CPUS (SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 11, 0))

#if SLURM_VERSION_NUMBER < SLURM_VERSION_NUM(26, 5, 0)
#define slurm_free_conf slurm_free_ctl_conf
#endif
