/* The plugin's part in a step's monitor; see lib/node/monitor_client.h. The tasks start and join
 * it, as the user. slurmstepd only tells it of their ends, and takes nothing from it. */
#pragma once

#include <slurm/spank.h>

#include "lib/node/monitor_client.h"
#include "planner/ranks/variables.h"

/* These run in slurmstepd, as root: at its start, after each task's fork, and after its end. */
void rf_task_monitor_init(spank_t spank);
void rf_task_monitor_forked(spank_t spank);
void rf_task_monitor_ended(spank_t spank);

/* These run in the task. The first fills in Slurm's numbers, and needs the variables as Slurm has
 * set them. The second needs them with rankfit's changes applied. */
struct rf_monitor rf_task_monitor(spank_t spank, const struct rf_training *training);
void rf_task_monitor_join(spank_t spank, struct rf_monitor monitor, struct rf_variables *variables);
