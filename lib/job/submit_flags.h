/* The flags of a submission, wherever the user has put them: on the command line, in a variable or
 * in the script's #SBATCH lines. SPANK shows a plugin none of these. */
#pragma once

#include "lib/job/command_line.h"
#include "planner/ranks/variables.h"

enum rf_submitter {
    RF_SBATCH,
    RF_SALLOC,
    RF_SRUN
};

struct rf_submit_flags {
    enum rf_submitter submitter;
    const struct rf_command_line *line;
    struct rf_command_line directives; /* The words of the #SBATCH lines, for the caller to free. */
    bool script_unseen;                /* It came through a pipe, which sbatch has drained. */
};

/* False if a quote stays open or a word is too long. Free `directives` either way. */
bool rf_directives_read(struct rf_span script, struct rf_command_line *directives);
/* For the SPANK plugin, which has to find the script itself. */
void rf_submit_flags_read(struct rf_submit_flags *flags, const struct rf_command_line *line,
                          enum rf_submitter submitter);

/* Whether the flag is on the command line or in the script. */
bool rf_submit_flags_has(const struct rf_submit_flags *flags, enum rf_slurm_flag_id flag);
bool rf_submit_flags_is_heterogeneous(const struct rf_submit_flags *flags);
/* The value that counts, also from a variable: "" for a switch, and NULL for none. */
const char *rf_submit_flags_value(const struct rf_submit_flags *flags, enum rf_slurm_flag_id flag);
/* The values that count, as `rankfit plan` takes them: "" for a switch, and NULL for none. */
void rf_submit_flags_for_plan(struct rf_submit_flags *flags, const char *values[RF_JOB_FLAG_COUNT]);

/* See lib/node/training_name.h. */
void rf_submit_flags_name_training(const struct rf_submit_flags *flags);
/* Drops the plan, the training's name and the records of an enclosing job. */
void rf_variables_for_new_job(struct rf_variables *variables);
