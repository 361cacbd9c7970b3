#ifndef RANKFIT_CLI_LAUNCH_STEPS_H
#define RANKFIT_CLI_LAUNCH_STEPS_H

#include "cli/launch/allocation.h"
#include "cli/launch/worlds.h"

/* Creates the run's worlds as steps of the job. Returns an exit status, after printing any error.
 */
int rf_steps_prepare(struct rf_run *run, const struct rf_allocation *allocation);

#endif
