/* Starts the batch script and the tasks of a job of `rankfit sbatch`, as the SPANK plugin's task
 * hook would: with their variables, their CPUs, the probe and a monitor.
 *
 * Under the plugin, slurmstepd tells the monitor how a task has ended, and waits for the job's
 * summary. Here the command stays as the task's parent for that; see lib/launch/pass_through.h. */
#pragma once

#include <stdio.h>

#include "lib/base/notify.h"

/* `command` is Slurm's copy of the script, and its arguments. */
_Noreturn void rf_start_script(char **command, rf_notify *notify);
_Noreturn void rf_start_task(char **command, rf_notify *notify);

/* Sets up a task from its prolog, where the job has reached Slurm's own srun: by its whole path, or
 * after changing PATH. `out` gets the lines that Slurm reads from a prolog, and so must what goes
 * to `notify`. No parent sees such a task end. False if it must not start. */
bool rf_start_from_prolog(FILE *out, rf_notify *notify);
