/* The steps of a job that has one world. srun takes a step's tasks and CPUs from its own flags and
 * from inherited variables, which may contradict the plan. A step that runs the training is started
 * again with flags that fit. A helper, such as `srun -n1 hostname`, is left alone. */
#pragma once

#include "planner/sizing/plan.h"
#include "plugin/spank/command_line.h"

/* Before srun parses: drops inherited variables that would contradict its flags. */
void rf_step_clean_environment(const struct rf_plan *plan);

/* Restarts srun if its flags would starve the training; leaves a helper step alone. */
bool rf_world_step_shape(const struct rf_plan *plan, struct rf_command_line *line);

/* Whether an srun that makes a job for a world should ask for a task per node. */
bool rf_step_makes_launchers_job(const struct rf_command_line *line);

/* A rank must see the other ranks' GPUs, for LOCAL_RANK and for NCCL. */
void rf_step_drop_gpu_binding(struct rf_command_line *line);

/* Adds --mpi=pmix where librankfit's MPI backend needs it and nobody has chosen a type. */
void rf_step_write_mpi_flag(const struct rf_command_line *line, struct rf_text *flags);

/* For a step on all the job's nodes. Returns false after printing a refusal. */
bool rf_step_accepts_launcher(const struct rf_plan *plan, uint32_t tasks_per_node,
                              char *const *command, bool show_warning);
