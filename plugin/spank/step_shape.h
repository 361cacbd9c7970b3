/* Making the step of an srun inside a job fit the job's one world. */
#ifndef RANKFIT_SPANK_STEP_SHAPE_H
#define RANKFIT_SPANK_STEP_SHAPE_H

#include "planner/plan.h"
#include "plugin/spank/command_line.h"

/* Before srun parses: drops inherited variables that would contradict its flags. */
void rf_step_clean_environment(const struct rf_plan *plan);

/* Restarts srun if its flags would starve the training; leaves a helper step alone. */
bool rf_step_shape(const struct rf_plan *plan, struct rf_command_line *line);

/* torchrun starts the ranks itself, and the user of a --pty shell will. */
bool rf_step_wants_task_per_node(const struct rf_command_line *line);

void rf_step_write_mpi_flag(const struct rf_command_line *line, struct rf_text *flags);

/* For a step on all the job's nodes. Returns false after printing a refusal. */
bool rf_step_accepts_launcher(const struct rf_plan *plan, uint32_t tasks_per_node,
                              char *const *command, bool show_warning);

#endif
