#pragma once

#include "lib/launch/worlds.h"
#include "lib/slurm/allocation.h"

/* Creates the run's worlds as steps of the job. Returns an exit status, after printing any error.
 */
int rf_steps_prepare(struct rf_run *run, const struct rf_allocation *allocation);

/* Begins a command that srun runs once on each node, with all of its CPUs, and readies this
 * process's environment for it. */
void rf_steps_once_per_node(const struct rf_allocation *allocation, struct rf_strings *words);
