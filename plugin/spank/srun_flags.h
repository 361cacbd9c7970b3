/* srun takes some requests for its step from either of several flags, or from a variable that
 * stands for one. This reads each such request as one value, and replaces it for a restart. */
#pragma once

#include "plugin/spank/command_line.h"

/* These give 0 for what is not asked for. */
uint32_t rf_srun_typed_tasks_per_node(const struct rf_command_line *line);
uint32_t rf_srun_typed_cpus_per_task(const struct rf_command_line *line);

bool rf_srun_is_exact(const struct rf_command_line *line);

/* For a restart: adds the flag to `flags`. With 0 `cpus` the step has none, not even by
 * inheritance. */
void rf_srun_replace_cpus_per_task(struct rf_command_line *line, uint32_t cpus,
                                   struct rf_text *flags);
