/* The srun of a job of `rankfit sbatch`. It fits the step's flags to the plan as the SPANK plugin
 * would, puts `rankfit start-task` before the command, and becomes Slurm's srun. */
#pragma once

#include "lib/base/notify.h"

/* It returns an exit status only after a failure, with `error` set. */
int rf_srun_shim(int argc, char **argv, rf_notify *notify, struct rf_message *error);

/* For start-task. The shim names the step after its command, which Slurm also makes the tasks'
 * SLURM_JOB_NAME. */
void rf_srun_restore_job_name(void);
