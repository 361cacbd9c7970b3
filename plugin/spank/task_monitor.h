/* Giving a task of a job with a request its monitor. It runs in the task, as the user. */
#pragma once

#include <slurm/spank.h>

#include "planner/ranks/monitor_settings.h"

/* With Slurm's numbers for the task and the step. */
struct rf_monitor_settings rf_task_watch(spank_t spank, const struct rf_training *training);

/* Call it last, as it may return in a child. */
void rf_task_monitor_start(spank_t spank, struct rf_monitor_settings *watch);
