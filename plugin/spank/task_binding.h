/* Binding a rank, or a launcher's task, to its CPUs. It runs in the task, as the user. */
#ifndef RANKFIT_SPANK_TASK_BINDING_H
#define RANKFIT_SPANK_TASK_BINDING_H

#include <slurm/spank.h>

#include "planner/launch.h"
#include "planner/variables.h"

void rf_task_bind(spank_t spank, const struct rf_launch *launch, const struct rf_task *task,
                  const struct rf_variables *variables);

#endif
