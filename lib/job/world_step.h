/* The steps of a job that has one world. srun takes a step's tasks and CPUs from its own flags and
 * from inherited variables, which may contradict the plan. A step that runs the training gets
 * flags that fit. A helper, such as `srun -n1 hostname`, is left alone. */
#pragma once

#include "lib/job/srun_call.h"
#include "planner/sizing/plan.h"

/* Before srun parses: drops inherited variables that would contradict its flags. */
void rf_step_clean_environment(const struct rf_plan *plan, const struct rf_command_line *line);

/* Changes flags that would starve the training. False if the step is refused. */
bool rf_world_step_shape(const struct rf_plan *plan, struct rf_srun_call *call);

/* Whether an srun that makes a job for a world should ask for a task per node. */
bool rf_step_makes_launchers_job(const struct rf_command_line *line);

/* A rank must see the other ranks' GPUs, for LOCAL_RANK and for NCCL. */
void rf_step_drop_gpu_binding(struct rf_command_line *line);

/* Adds --mpi=pmix where librankfit's MPI backend needs it and nobody has chosen a type. */
void rf_step_write_mpi_flag(struct rf_srun_call *call);

/* For a step on all the job's nodes. `message` gets the refusal, or else a warning or nothing. */
bool rf_step_accepts_launcher(const struct rf_plan *plan, uint32_t tasks_per_node,
                              char *const *command, struct rf_message *message);
