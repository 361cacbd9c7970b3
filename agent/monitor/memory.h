/* Samples memory. A cgroup gives it for next to nothing. Without one, or to tell a launcher's ranks
 * apart, the kernel has to walk every page so that shared ones count once. That is done as often as
 * a small share of a CPU allows, and sooner when a rank has grown. */
#pragma once

#include "agent/monitor/members.h"

struct rf_cgroup_meter {
    struct rf_cgroup_memory latest;
    double peak; /* of what was needed; NAN without a cgroup */
};

struct rf_memory_budget {
    double cpu_share;
    double paid_until; /* on CLOCK_BOOTTIME */
};

void rf_cgroup_of_process(pid_t pid, struct rf_cgroup *cgroup);
struct rf_cgroup_meter rf_cgroup_meter_open(const struct rf_cgroup *cgroup, const char *folder);
void rf_cgroup_meter_sample(struct rf_cgroup_meter *meter, const struct rf_cgroup *cgroup,
                            const char *folder);

/* From the task's cgroup. False if there is none, or if it holds several ranks. */
bool rf_memory_sample_cgroup(struct rf_process_tree *tree, struct rf_cgroup_meter *meter);
void rf_memory_sample_pages(struct rf_process_tree *tree, struct rf_memory_budget *budget);
