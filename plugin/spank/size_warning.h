/* The warning to a job that got advice, and then less than it needs. It is given once: by the
 * batch script's start, or in a job without one by its first step. */
#pragma once

#include <slurm/spank.h>

/* In a task, as the user. */
void rf_size_warning_for_script(spank_t spank);
/* In srun, once it has its step. */
void rf_size_warning_for_step(spank_t spank);
