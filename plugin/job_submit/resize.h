/* Writing a plan into a job's description. The planner has made every decision; this knows which of
 * Slurm's fields and variables stand for each, and how each release spells them. */
#pragma once

#include "planner/sizing/plan.h"
#include "plugin/slurm_release.h"

/* Gives the job the plan's size, and stores the plan with it. */
void rf_resize_job(job_desc_msg_t *job, const struct rf_job_flags *job_flags,
                   const struct rf_proposal *proposal);

/* `*field` is Slurm's, and may be NULL or hold another plugin's text. */
void rf_append_to_field(char **field, const char *separator, const char *text);
