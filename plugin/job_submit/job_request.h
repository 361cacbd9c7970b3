/* The --dp- options and the control values in a job's description, all of which are the user's.
 *
 * sbatch, srun and salloc send the options as SPANK variables. scrontab and slurmrestd send only
 * the script, so for their jobs the options are read from its header. */
#pragma once

#include "plugin/protocol.h"
#include "plugin/slurm_release.h"

/* This is all the work that a job without --dp- options costs. --dp-report alone is a request only
 * if the client has taken it for one, and so has sent its version. */
bool rf_job_has_request(const job_desc_msg_t *job);
bool rf_job_read_request(const job_desc_msg_t *job, struct rf_request *request,
                         struct rf_message *error);
/* NULL if it was not sent, and empty if it is too long to read. */
const char *rf_control_value(const job_desc_msg_t *job, const char *name);
/* Frees the options and the control values, which slurmctld would hold as long as the job. */
void rf_job_drop_request(job_desc_msg_t *job);
