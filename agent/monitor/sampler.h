#pragma once

#include <sys/types.h>

#include "planner/ranks/monitor_settings.h"

/* Measures the task until `lifeline` is closed. Unless the watch has a folder, it makes one and
 * tells the task through `answer`. Without a folder it only waits, as the witness has to. */
void rf_sampler_run(const struct rf_monitor_settings *watch, pid_t task, int answer, int lifeline);
