/* Prepares a task that calls Apptainer. It is bound and measured from outside like any other, but
 * the container may lack its folder of records, the probe and, under --cleanenv, its variables.
 * Apptainer takes mounts and variables from variables of its own, which only such a task gets. */
#pragma once

#include "planner/ranks/variables.h"

/* Adds the value of --mount that shows `path` at the same place in the container. */
void rf_apptainer_add_mount(struct rf_text *text, const char *path);

/* `variables` has to inherit rankfit's own already, and hold no changes yet. A rank that the
 * rankfit command has started keeps Slurm's and MPI's variables too; other tasks lose them as in
 * plain Slurm.
 */
void rf_apptainer_prepare(char *const *command, bool by_command, struct rf_variables *variables);
