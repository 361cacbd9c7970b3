#ifndef RANKFIT_JOB_SUBMIT_RESIZE_H
#define RANKFIT_JOB_SUBMIT_RESIZE_H

#include "planner/plan.h"
#include "plugin/slurm_release.h"

/* Gives the job the plan's size, and stores the plan with it. */
void rf_resize_job(job_desc_msg_t *job, const struct rf_stated *stated,
                   const struct rf_proposal *proposal);

/* `*field` is Slurm's, and may be NULL or hold another plugin's text. */
void rf_append_to_field(char **field, const char *separator, const char *text);

#endif
