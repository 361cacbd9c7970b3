/* What a user has given `rankfit sbatch`, and how it goes on to Slurm's sbatch.
 *
 * On a cluster without the plugins, the command does their work as the user. It plans the job,
 * submits plain flags (plain_flags.h), and puts a preamble before the script (batch_script.h). In
 * the job, start.h sets up the script and its tasks, and srun_shim.h fits the steps to the plan.
 *
 * Whatever is wrong with Slurm's own flags or with the script is left for sbatch to say. */
#pragma once

#include "lib/base/path.h"
#include "lib/base/string_list.h"
#include "lib/job/submit_flags.h"
#include "planner/request/request.h"

struct rf_sbatch {
    char **argv; /* as it was typed */
    struct rf_command_line line;
    struct rf_submit_flags flags;
    const char *options[RF_OPTION_COUNT];
    struct rf_span script;  /* `at` is NULL if there is none to be read. */
    struct rf_path path;    /* empty unless the script is a file */
    bool has_drained_input; /* The script cannot be read a second time. */

    /* What the plan adds: flags, and changes to the variables that the script starts with. */
    struct rf_strings added;
    struct rf_variables variables;
};

/* Reads the arguments and the script, and drops what an enclosing job has left in the environment.
 * The --dp- options leave the flags. False if one of them is wrong. */
bool rf_sbatch_read(struct rf_sbatch *sbatch, int argc, char **argv, struct rf_message *error);
/* Whether sbatch will take the script, so that there is a job to plan. */
bool rf_sbatch_has_job(const struct rf_sbatch *sbatch);
/* Whether sbatch knows the --dp- options, and the controller plans for them. */
bool rf_sbatch_plugins_are_there(void);
/* Takes a flag away, wherever it was given. */
void rf_sbatch_remove(struct rf_sbatch *sbatch, enum rf_slurm_flag_id flag);

/* These become sbatch, or else return an exit status, with `error` set. The first submits the
 * user's own script, with the --dp- options of the command line or without. */
int rf_sbatch_pass_on(struct rf_sbatch *sbatch, bool with_options, struct rf_message *error);
int rf_sbatch_submit(struct rf_sbatch *sbatch, struct rf_message *error);
