/* Has a running job's notices told, if this monitor is the one that speaks for the job.
 *
 * Only the command can read records and judge them. So the monitor starts `rankfit tell-notices`
 * at growing intervals, and never waits for it. That child is below no task, and is not measured.
 */
#pragma once

#include "planner/ranks/monitor_settings.h"

/* Call it while standard error is still the job's. */
void rf_notices_keep_output(void);
/* For each task that joins. `folder` is that of its launch, or NULL. */
void rf_notices_add_task(const struct rf_monitor_settings *settings, const char *folder);
/* Call it often. `age` is the monitor's, in seconds. */
void rf_notices_look(double age);
void rf_notices_stop(void);
