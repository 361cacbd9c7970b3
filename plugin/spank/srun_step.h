/* srun's side of a step. It reads the job's plan from the controller, and has the step's flags
 * fitted to it by world_step.h or raised_step.h. Once Slurm has made the step, it tells the task
 * hook through variables whether the tasks are a world, and where they meet. */
#pragma once

#include <slurm/spank.h>

#include "lib/job/command_line.h"

/* Call this before srun parses its flags. */
void rf_step_start(void);
/* This may replace the process. It returns false after printing a refusal. */
bool rf_step_options_parsed(struct rf_command_line *line, bool in_job);
/* A refusal is passed on to the tasks, which then fail. False only if even that cannot be done. */
bool rf_step_created(spank_t spank);
