/* Measures any command, with no plugin: it gets a monitor beside it and the probe, and nothing
 * else.
 *
 * Under srun, each task of the step does this for itself. The tasks share a folder of records, and
 * on each node a monitor. The first task writes what the job has, and the last to end closes the
 * report. In a task that is measured already, the command only gets the probe back. */
#pragma once

#include "lib/base/notify.h"

/* Ends this process as the command has ended, or with a shell's 126 or 127 if it cannot start.
 * `summarise` gets the job's folder if a summary is due. */
_Noreturn void rf_measure(char **command, rf_notify *notify, void (*summarise)(const char *folder));
