/* The flags of a submission, wherever the user put them. Slurm has accepted them by now. */
#pragma once

#include "plugin/spank/command_line.h"

enum rf_submitter {
    RF_SBATCH,
    RF_SALLOC,
    RF_SRUN,
    RF_SUBMITTER_COUNT
};

enum {
    RF_MOST_PLAN_FLAGS = 24
};

struct rf_submit_flags {
    enum rf_submitter submitter;
    const struct rf_command_line *line;
    struct rf_command_line directives; /* a batch script's */
    bool script_unseen;
};

void rf_submit_flags_read(struct rf_submit_flags *flags, const struct rf_command_line *line,
                          enum rf_submitter submitter);
void rf_submit_flags_free(struct rf_submit_flags *flags);

/* On the command line or in the script. */
bool rf_submit_flags_has(const struct rf_submit_flags *flags, const struct rf_flag *flag);
bool rf_submit_flags_is_heterogeneous(const struct rf_submit_flags *flags);
/* Those that bear on a plan, as `rankfit plan` takes them: at most RF_MOST_PLAN_FLAGS words, each
 * for the caller to free. False if memory is out. */
bool rf_submit_flags_for_plan(const struct rf_submit_flags *flags, char **words);
