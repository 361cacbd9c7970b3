/* A job that got only advice (see advice.h) may then run with less than its plan needs. It is
 * warned once: when its batch script starts, or in a job without one by its first step. */
#pragma once

#include <slurm/spank.h>

/* This runs in a task, as the user. */
void rf_size_warning_for_script(spank_t spank);
/* This runs in srun, once it has its step. */
void rf_size_warning_for_step(spank_t spank);
