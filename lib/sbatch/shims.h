/* The commands that a job of `rankfit sbatch` finds first on its PATH: srun, sbatch and scontrol.
 *
 * Each is a link to the rankfit command, which goes by the name that it is called by. They lie in
 * the user's state folder, in a folder for each installation, so nothing has to be installed or
 * cleaned up. Each ends by becoming Slurm's own command. */
#pragma once

#include "lib/base/path.h"
#include "planner/ranks/variables.h"

/* Makes the folder if it is missing. Returns it, for the caller to free, or NULL. */
char *rf_shims_make(const char *self, struct rf_message *error);
/* Whether a program of that name is one of them. */
bool rf_is_shim(const char *name);
/* Takes their folder off PATH. */
void rf_shims_withdraw(struct rf_variables *variables);

/* The first on PATH that is not rankfit, or "". */
struct rf_path rf_slurm_program(const char *name);
/* Becomes that program. Otherwise it returns the status that a shell would, with `error` set. */
int rf_slurm_exec(const char *name, char **argv, struct rf_message *error);
