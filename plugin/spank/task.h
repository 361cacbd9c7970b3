#pragma once

#include <slurm/spank.h>
#include <stdbool.h>

/* Sets up a batch script, a rank, a launcher or a helper. It runs in the task's own process, as the
 * user, just before the exec. What it reads may be forged, and then only misleads that user.
 * False if srun has refused the step. */
bool rf_task_start(spank_t spank);
