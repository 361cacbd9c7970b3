#ifndef RANKFIT_CLI_LAUNCH_LOCAL_H
#define RANKFIT_CLI_LAUNCH_LOCAL_H

#include "cli/launch/worlds.h"

/* Creates the run's worlds as processes on this machine, within its visible GPUs and this
 * process's CPUs. Returns an exit status, after printing any error. */
int rf_local_prepare(struct rf_run *run);

#endif
