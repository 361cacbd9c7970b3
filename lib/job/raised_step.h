/* The steps of a job whose CPUs rankfit has raised, and whose tasks are plain Slurm's.
 *
 * srun reads --cpus-per-task as more than a size: without a task count it starts as many tasks as
 * fit, and from 23.11 it inherits the job's value even for a step of more tasks. So a step is given
 * the tasks that it would have had without rankfit, and the same share of the larger job. */
#pragma once

#include "lib/job/srun_call.h"
#include "planner/sizing/plan.h"

/* For an srun inside such a job. */
void rf_raised_step_shape(const struct rf_plan *plan, struct rf_srun_call *call);

/* For an srun or salloc that makes the job: replaces its flag for CPUs. */
void rf_raised_job_write_flags(const struct rf_plan *plan, struct rf_srun_call *call, bool is_srun);
