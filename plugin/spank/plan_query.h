/* srun or salloc making a new job. Both take their step's or shell's shape from their own flags,
 * whatever job_submit makes of the job, so they fetch the plan and start again with its flags. */
#pragma once

#include <slurm/spank.h>

#include "plugin/spank/command_line.h"

/* Returns false after printing a refusal. */
bool rf_plan_query_prepare(spank_t spank, struct rf_command_line *line, bool is_srun);

/* Whether job_submit/rankfit has replied to this submission, with a plan or without. */
bool rf_plan_query_was_answered(void);
