/* srun takes its CPUs per task from a flag, or from one of several variables that stand for it.
 * This reads them as one value, and replaces them all. */
#pragma once

#include "lib/job/srun_call.h"

/* Returns 0 if the user has not asked for any. */
uint32_t rf_srun_typed_cpus_per_task(const struct rf_command_line *line);

/* With 0 `cpus` the step has none, not even by
 * inheritance. */
void rf_srun_replace_cpus_per_task(struct rf_srun_call *call, uint32_t cpus);
/* Drops only what a step would inherit from its job. */
void rf_variables_drop_cpus_per_task(struct rf_variables *next, uint32_t release);
