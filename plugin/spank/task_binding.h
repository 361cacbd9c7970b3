/* Binding a rank, or a launcher's task, to its CPUs. It runs in the task, as the user. */
#pragma once

#include <slurm/spank.h>

#include "planner/ranks/launch.h"
#include "planner/ranks/variables.h"

void rf_task_bind(spank_t spank, const struct rf_launch *launch, const struct rf_task *task,
                  const struct rf_variables *variables);
