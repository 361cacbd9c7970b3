#include "agent/monitor/memory.h"

#include <math.h>

#include "lib/base/clock.h"
#include "lib/node/process.h"

#define GROWTH 1.1

enum {
    MOST_DEBT_SECONDS = 600
};

void rf_cgroup_of_process(pid_t pid, struct rf_cgroup *cgroup)
{
    char listing[4096];

    rf_proc_read(pid, 0, "cgroup", listing, sizeof(listing));
    rf_cgroup_find(cgroup, listing, "/sys/fs/cgroup", rf_count_in_environment("SLURM_JOB_ID"));
}

struct rf_cgroup_meter rf_cgroup_meter_open(const struct rf_cgroup *cgroup, const char *folder)
{
    struct rf_cgroup_memory memory = rf_cgroup_memory(cgroup, folder);

    return (struct rf_cgroup_meter){memory, memory.needed};
}

/* The kernel's own peak shows what lay between two samples, but has the cache in it. */
void rf_cgroup_meter_sample(struct rf_cgroup_meter *meter, const struct rf_cgroup *cgroup,
                            const char *folder)
{
    struct rf_cgroup_memory memory = rf_cgroup_memory(cgroup, folder);

    meter->peak = fmax(meter->peak, memory.needed);
    if (memory.peak > meter->latest.peak)
        meter->peak = fmax(meter->peak, memory.peak - fmax(memory.cache, meter->latest.cache));
    meter->latest = memory;
}

bool rf_memory_sample_cgroup(struct rf_process_tree *tree, struct rf_cgroup_meter *meter)
{
    struct rf_usage *usage = &tree->groups[0].usage;

    if (tree->group_count > 1 || tree->has_had_foreign)
        return false;
    rf_cgroup_meter_sample(meter, tree->cgroup, tree->cgroup->task.text);
    if (isnan(meter->latest.needed))
        return false;
    usage->memory = meter->latest.needed;
    usage->peak_memory = meter->peak;
    return true;
}

static double sum_over(const struct rf_process_tree *tree, size_t group, bool proportional)
{
    double sum = 0;

    for (size_t i = 0; i < tree->member_count; i++) {
        const struct rf_member *member = tree->members[i];

        if (member->group == group && !member->is_foreign)
            sum += proportional ? fmax(rf_proc_proportional_bytes(member->pid), 0)
                                : member->status.resident_bytes;
    }
    return sum;
}

void rf_memory_sample_pages(struct rf_process_tree *tree, struct rf_memory_budget *budget)
{
    double debt = budget->paid_until - tree->sampled;
    double cpu_before = rf_seconds_on(CLOCK_THREAD_CPUTIME_ID);
    bool measured = false;

    for (size_t i = 0; i < tree->group_count; i++) {
        struct rf_group *group = &tree->groups[i];
        double resident = group->is_alive ? sum_over(tree, i, false) : 0, bytes;

        if (group->usage.memory > resident)
            group->usage.memory = resident;
        if (resident == 0 || debt >= MOST_DEBT_SECONDS ||
            (debt > 0 && resident < GROWTH * group->measured_resident))
            continue;
        bytes = sum_over(tree, i, true);
        if (bytes > 0) {
            group->usage.memory = bytes;
            group->usage.peak_memory = fmax(group->usage.peak_memory, bytes);
        }
        group->measured_resident = fmax(group->measured_resident, resident);
        measured = true;
    }
    if (measured)
        budget->paid_until =
            fmax(budget->paid_until, tree->sampled) +
            (rf_seconds_on(CLOCK_THREAD_CPUTIME_ID) - cpu_before) / budget->cpu_share;
}
