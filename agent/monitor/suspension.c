#include "agent/monitor/suspension.h"

#include "lib/node/cgroup.h"

/* In seconds; twice the longest time between two looks. */
#define LEAST_FREEZE 1.0
/* Gang scheduling makes a pause a minute. Later ones share an item for this part of the step's age.
 */
#define SHARED_PER_AGE 0.02

enum {
    SEPARATE_PAUSES = 100
};

static void add(struct rf_suspension *suspension, double from, double until)
{
    struct rf_pauses *pauses = &suspension->pauses;
    struct rf_pause *last = pauses->count ? &pauses->items[pauses->count - 1] : NULL;

    suspension->seconds += until - from;
    if (last && (last->until >= from ||
                 (pauses->count >= SEPARATE_PAUSES &&
                  from - last->from < SHARED_PER_AGE * (from - suspension->opened)))) {
        last->until = until;
        last->seconds += until - from;
    } else {
        rf_pauses_add(pauses, (struct rf_pause){from, until, until - from});
    }
}

/* Slurm sends the tasks SIGTSTP 2 s before a freeze, which is the only sign under cgroup v1. A task
 * that stops or goes on has done so half-way between two looks, on average. */
void rf_suspension_look(struct rf_suspension *suspension, double now, bool is_stopped,
                        bool has_stopped_task)
{
    double before = suspension->looked, middle = (before + now) / 2;
    bool has_sign = suspension->freezes >= 0 ? rf_cgroup_was_frozen(suspension->freezes)
                                             : suspension->had_stopped_task;

    if (now - before >= LEAST_FREEZE && (has_sign || suspension->was_stopped))
        add(suspension, before, now);
    else if (now - before < LEAST_FREEZE && (suspension->was_stopped || is_stopped))
        add(suspension, suspension->was_stopped ? before : middle, is_stopped ? now : middle);
    suspension->looked = now;
    suspension->was_stopped = is_stopped;
    suspension->had_stopped_task = has_stopped_task;
}
