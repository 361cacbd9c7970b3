/* Putting rankfit-monitor above a task that is about to start. */
#pragma once

#include <limits.h>

#include "planner/ranks/monitor_settings.h"

#define RF_MONITOR_NAME "rankfit-monitor"

/* It lies beside `neighbour`, which is a file, or where it was installed. */
bool rf_monitor_find(const char *neighbour, char program[PATH_MAX]);

/* This process becomes the monitor, and the call returns in its child, which goes on as the task.
 * If there can be no monitor, it returns in this process. Unless the watch has a folder, `folder`
 * gets the one that the monitor has made, as an absolute path; or else why there is none, or
 * nothing. */
void rf_monitor_start(const char *program, const struct rf_monitor_settings *watch,
                      char *const *environment, char folder[PATH_MAX]);
