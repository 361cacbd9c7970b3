/* Notes when the step is suspended. Slurm stops its processes with signals, which the monitor sees,
 * or freezes their cgroup, and the monitor with it. A gap between two looks counts only if there is
 * a sign of such a freeze, as a loaded machine or a hanging disk makes gaps too. */
#pragma once

#include <stdbool.h>

#include "lib/records/pauses.h"

/* Times are on CLOCK_BOOTTIME. */
struct rf_suspension {
    int freezes; /* see rf_cgroup_watch_freezes */
    double opened, looked;
    bool was_stopped, had_stopped_task; /* at that look */
    struct rf_pauses pauses;            /* The last may still grow. */
    double seconds;                     /* of all */
};

/* `is_stopped` holds if all that trains is, and `has_stopped_task` if a task is, at least. */
void rf_suspension_look(struct rf_suspension *suspension, double now, bool is_stopped,
                        bool has_stopped_task);
