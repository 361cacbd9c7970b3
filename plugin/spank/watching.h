/* Decides on a compute node which tasks are measured: those of a job with --dp- options, and where
 * rankfit.conf has ReportOn=gpu those of every job with a GPU. Such a job is only watched. The
 * controller has no part in it, so its request and its AdminComment stay as they are. */
#pragma once

#include <slurm/spank.h>
#include <stdbool.h>

bool rf_job_has_options(spank_t spank);
/* It reads no file, and so suits slurmstepd itself. False only if no task will be measured. */
bool rf_step_may_be_measured(spank_t spank);
/* For a task without the options. If rankfit.conf is missing or broken, no new job is watched. */
bool rf_task_is_watched(spank_t spank);
