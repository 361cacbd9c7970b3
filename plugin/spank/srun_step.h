/* srun's side of a step: reading the job's plan, and telling the task hook what the tasks are. */
#pragma once

#include <slurm/spank.h>

#include "plugin/spank/command_line.h"

void rf_step_start(void);
/* These two return false after printing a refusal. The first may replace the process. */
bool rf_step_options_parsed(struct rf_command_line *line, bool in_job);
bool rf_step_created(spank_t spank);
