/* Binds a task of a Slurm step to its share of the step's CPUs, after Slurm has bound it its own
 * way. Each task works out the same division by itself, so none has to wait for another. */
#pragma once

#include "lib/node/step_facts.h"
#include "planner/ranks/launch.h"
#include "planner/ranks/variables.h"

/* Binds the calling process to its share of the step's CPUs on this node; a launcher's task gets
 * them all. Where it cannot divide them, the process keeps the step's CPUs. */
typedef void rf_bind_task_function(const struct rf_launch *launch, const struct rf_task *task,
                                   const struct rf_step_facts *step,
                                   struct rf_variables *variables);

__attribute__((visibility("default"))) rf_bind_task_function rf_bind_task;
