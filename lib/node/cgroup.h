/* Reads the cgroups that Slurm has made for this process's job, of version 2 or 1. They are JOB/
 * step_N/.../task_N. A process may also be in a cgroup of a login or of a container, which is not
 * the job's and so counts as none. Sizes are in bytes, and NAN where the kernel does not tell. */
#pragma once

#include "lib/base/path.h"

/* The folders are empty where there is none. */
struct rf_cgroup {
    bool is_v1;
    struct rf_path job, step;
    struct rf_path task; /* only if it holds one task alone */
};

struct rf_cgroup_memory {
    double needed; /* with files in /dev/shm, and without `cache` */
    double cache;  /* what the kernel can drop */
    double peak;   /* of both together */
};

/* `listing` is a process's /proc/PID/cgroup, and `root` is where the cgroups are mounted. */
void rf_cgroup_find(struct rf_cgroup *cgroup, const char *listing, const char *root,
                    uint32_t job_id);

/* `folder` is one of the cgroup's three. */
struct rf_cgroup_memory rf_cgroup_memory(const struct rf_cgroup *cgroup, const char *folder);
double rf_cgroup_memory_limit(const struct rf_cgroup *cgroup, const char *folder);
/* The processes in and below it that the kernel has killed for memory. */
double rf_cgroup_oom_kills(const struct rf_cgroup *cgroup, const char *folder);
/* Those of the whole node, since it was booted. */
double rf_node_oom_kills(void);

/* Gives a descriptor for the next function, or -1. Only version 2 tells of a freeze. */
int rf_cgroup_watch_freezes(const struct rf_cgroup *cgroup);
/* Whether the step has been frozen since the call before. */
bool rf_cgroup_was_frozen(int watch);
