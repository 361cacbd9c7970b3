/* Sets up the batch script and the tasks of the user's own srun, just before their exec: for the
 * SPANK plugin's task hook, and in a job of `rankfit sbatch`. What is for the user to read comes
 * back as a message, which is otherwise empty. */
#pragma once

#include "lib/node/monitor_client.h"
#include "lib/node/rank_setup.h"

/* For a task whose `setup` lacks its place, as the tasks are no even world. */
#define RF_UNEVEN_TASKS_NOTICE \
    "the tasks do not lie evenly on the nodes, so this one gets no RANK; leave out --distribution"

/* Whether a node with `count` tasks, whose numbers are in `setup`, has its part of the world. */
bool rf_task_fits_world(const struct rf_rank_setup *setup, uint32_t count);
struct rf_message rf_task_enter_world(const struct rf_rank_setup *setup,
                                      struct rf_variables *variables,
                                      struct rf_monitor_settings *settings);

/* For the batch script, which keeps the plan as `encoded`. */
void rf_task_set_script_variables(const struct rf_plan *plan, const char *encoded, uint32_t release,
                                  struct rf_variables *variables);

/* Has the task measured, by the monitor beside the file `neighbour`. It needs the variables with
 * the changes above applied. `folder` gets that of its records, for rf_variables_set_records, and
 * is empty if there is none. `begins_job` is for the one task that says why not. */
struct rf_message rf_task_join_monitor(struct rf_monitor monitor, const char *neighbour,
                                       bool begins_job, struct rf_variables *variables,
                                       char folder[PATH_MAX]);
