/* This includes Slurm's public headers, declares what they leave out, and holds what differs
 * in them between Slurm's releases. */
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

/* When slurmctld's tables last changed. Its public calls take these times, but give them only to
 * a client. */
extern time_t last_part_update __attribute__((weak)), last_resv_update __attribute__((weak));

/* The bit of accounting_storage_enforce for limits. */
#define RF_ENFORCE_LIMITS 2

#ifdef PART_FLAG_EXCLUSIVE_TOPO
#define RF_EXCLUSIVE_TOPOLOGY PART_FLAG_EXCLUSIVE_TOPO
#else
#define RF_EXCLUSIVE_TOPOLOGY 0
#endif

#if SLURM_VERSION_NUMBER < SLURM_VERSION_NUM(23, 2, 0)
#define RF_HIDES_CLOUD_NODES(conf) (!((conf)->private_data & PRIVATE_CLOUD_NODES))
#else
#define RF_HIDES_CLOUD_NODES(conf) false
#endif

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

/* As lib/job/release.h counts it. */
#define RF_SLURM_RELEASE \
    (SLURM_VERSION_MAJOR(SLURM_VERSION_NUMBER) * 100 + SLURM_VERSION_MINOR(SLURM_VERSION_NUMBER))

#if SLURM_VERSION_NUMBER < SLURM_VERSION_NUM(26, 5, 0)
#define slurm_free_conf slurm_free_ctl_conf
#endif
