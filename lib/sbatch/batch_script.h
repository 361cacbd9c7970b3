/* The script that `rankfit sbatch` submits, and how the user's own comes out of it again.
 *
 * It has the user's header without the --dp- options, a preamble, and then the user's script as it
 * was. So Slurm keeps it through a requeue, and a later edit changes nothing. The preamble becomes
 * `rankfit start-script`, which writes the user's script over Slurm's copy on the node. That has
 * the same $0, line numbers and interpreter as in a plain job. */
#pragma once

#include "lib/job/command_line.h"
#include "planner/ranks/variables.h"

/* The preamble gives start-script the folder of Slurm's commands, which a job may have to load. */
#define RF_SLURM_FOLDER_VARIABLE "RANKFIT_SLURM_FOLDER"
/* sbatch reads a script that was a file by this name, and scontrol_shim.h has the file's own. */
#define RF_SUBMITTED_NAME "/dev/stdin"
#define RF_SCRIPT_PATH_VARIABLE "RANKFIT_SCRIPT"

/* Whether sbatch would take the text for a script. */
bool rf_script_is_sound(struct rf_span script);
/* Whether it asks for resources in the words of PBS or LSF, which sbatch translates. */
bool rf_script_has_foreign_request(const char *script);

struct rf_preamble {
    const char *self; /* the rankfit command */
    const char *name; /* the job's, unless a flag names it; may be NULL */
    const struct rf_command_line *directives;
    const struct rf_variables *variables;
};

/* For the caller to free. */
char *rf_script_with_preamble(const char *script, const struct rf_preamble *preamble);

/* Leaves the user's script in the file, and returns it for the caller to free; or NULL. A login
 * shell's profile may reset PATH, so there the first command puts `shims`, unless NULL, back. */
char *rf_script_restore(const char *path, const char *shims, struct rf_message *error);
