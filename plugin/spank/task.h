/* Sets up a batch script, a rank, a launcher or a helper step's task. This runs in the task's own
 * process, as the user, just before the exec. What it reads may be forged, and then only misleads
 * that user. */
#pragma once

#include <slurm/spank.h>
#include <stdbool.h>

/* False if the task must not start: srun has refused the step, or it has lost its container. */
bool rf_task_start(spank_t spank);
