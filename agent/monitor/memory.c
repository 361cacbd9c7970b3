#include "agent/monitor/memory.h"

#include <math.h>

#include "lib/base/clock.h"

#define GROWTH 1.1

enum {
    MOST_DEBT_SECONDS = 600
};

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

void rf_memory_sample(struct rf_process_tree *tree, struct rf_memory_budget *budget)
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
