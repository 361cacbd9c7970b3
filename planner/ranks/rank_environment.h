/* This decides which variables a rank, a launcher's task and the batch script get. Each function
 * only adds to a struct rf_variables, so SPANK and the rankfit command give the same. */
#pragma once

#include "planner/ranks/launch.h"
#include "planner/ranks/variables.h"
#include "planner/sizing/plan.h"

/* For a rank, or for a launcher's task, that the user's own srun starts. The world is the job, so
 * a framework's own support for Slurm is right, and stays on. */
void rf_environment_of_srun_task(const struct rf_launch *launch, const struct rf_task *task,
                                 struct rf_variables *variables);

/* One that the rankfit command starts also gets TORCHELASTIC_RUN_ID, which makes Lightning read
 * RANK. It would otherwise take the job's shape for the world's, and requeue the whole job. */
void rf_environment_of_task(const struct rf_launch *launch, const struct rf_task *task,
                            struct rf_variables *variables);

/* What all ranks share: for the batch script, salloc's shell and helper steps. */
void rf_environment_of_script(const struct rf_plan *plan, bool on_the_jobs_node,
                              struct rf_variables *variables);

/* For a new job: replaces RF_REQUEST_VARIABLE, which stays only if the job gets no plan. */
void rf_environment_of_options(const char *const values[RF_OPTION_COUNT],
                               struct rf_variables *variables);

/* Turns on the probe's guard in the task's Python processes. It stops a world whose tasks each
 * start a training of their own. `started_by` is "srun" or "rankfit". */
void rf_environment_guard_task(const struct rf_launch *launch, const struct rf_task *task,
                               const char *started_by, struct rf_variables *variables);

/* In a batch script, the guard stops a program that would wait for tasks that nobody starts. */
void rf_environment_guard_script(const struct rf_plan *plan, struct rf_variables *variables);

/* The SLURM_* values that the equivalent plain flags would have given. */
void rf_environment_of_flags(const struct rf_plan *plan, struct rf_variables *variables);

/* For the batch script of a job whose CPUs were raised: the task slots that it had before. */
void rf_environment_of_raised_job(const struct rf_plan *plan, struct rf_variables *variables);

/* Drops what srun would read as flags that the plan has replaced. */
void rf_environment_without_replaced_flags(struct rf_variables *variables);

/* True, with a warning, if an OpenMP setting in the environment would undo the binding. */
bool rf_environment_pins_threads(char *const *environment, struct rf_message *warning);
