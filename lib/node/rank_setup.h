/* Turns a process that is about to exec into a rank of a world, or into its launcher's task.
 *
 * lib/job/task_setup.h does so for the user's own srun, and `rankfit start-rank` for the worlds
 * that the command starts. Both take the same four steps, and apply the changes to the variables
 * after each: this one, rf_monitor_join, rf_probe_place and rf_apptainer_prepare. */
#pragma once

#include "lib/node/step_binding.h"
#include "planner/ranks/monitor_settings.h"
#include "planner/ranks/variables.h"

struct rf_rank_setup {
    struct rf_launch launch;
    struct rf_task task;
    bool by_command; /* It is rankfit that started the world, and not the user's srun. */
    rf_bind_task_function *bind; /* With NULL, the process keeps its CPUs. */
    const char *step_cores;      /* This is SPANK's S_STEP_ALLOC_CORES, or NULL. */
};

/* Binds this process, adds its variables to `variables`, and its place to `settings`. */
void rf_rank_set_up(const struct rf_rank_setup *setup, struct rf_variables *variables,
                    struct rf_monitor_settings *settings);
