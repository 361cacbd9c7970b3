/* The --dp- options in the header of a script that has not come through sbatch. scrontab and
 * slurmrestd send the script, but none of its SPANK options. */
#pragma once

#include "planner/request/request.h"
#include "plugin/slurm_release.h"

bool rf_script_has_request(const job_desc_msg_t *job);
/* Writes the options over `request`. */
bool rf_script_read_request(const job_desc_msg_t *job, struct rf_request *request,
                            struct rf_message *error);
