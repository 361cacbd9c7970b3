/* How an srun or salloc that makes a new job gets its plan. Both take the shape of their step or
 * shell from their own flags, whatever job_submit makes of the job. So they run a copy of
 * themselves that only asks for the plan (see protocol.h), and then start again with the plan's
 * flags. */
#pragma once

#include <slurm/spank.h>

#include "lib/job/command_line.h"

/* This may replace the process. It returns false after printing a refusal. */
bool rf_plan_query_prepare(spank_t spank, struct rf_command_line *line, bool is_srun);

/* Whether job_submit/rankfit has replied to this submission, with a plan or without. */
bool rf_plan_query_was_answered(void);
