/* A submission's flags, read for the planner, and a plan, written as flags. This is to sbatch's
 * arguments what submission.c and resize.c of the job_submit plugin are to a job's description. */
#pragma once

#include "lib/sbatch/submission.h"
#include "planner/sizing/plan.h"

/* False if the job has flags that cannot be planned for. */
bool rf_plain_flags_read(struct rf_sbatch *sbatch, struct rf_job_flags *job_flags,
                         struct rf_message *error);

/* Gives the job the plan's size, and the plan itself. */
void rf_plain_flags_write(struct rf_sbatch *sbatch, const struct rf_job_flags *job_flags,
                          const struct rf_proposal *proposal);
