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

struct rf_submitted {
    enum rf_submitter submitter;
    const struct rf_command_line *line;
    struct rf_command_line directives; /* a batch script's */
    bool script_unseen;
};

void rf_submitted_read(struct rf_submitted *submitted, const struct rf_command_line *line,
                       enum rf_submitter submitter);
void rf_submitted_free(struct rf_submitted *submitted);

/* On the command line or in the script. */
bool rf_submitted_has(const struct rf_submitted *submitted, const struct rf_flag *flag);
bool rf_submitted_is_heterogeneous(const struct rf_submitted *submitted);
/* Those that bear on a plan, as `rankfit plan` takes them: at most RF_MOST_PLAN_FLAGS words, each
 * for the caller to free. False if memory is out. */
bool rf_submitted_plan_flags(const struct rf_submitted *submitted, char **words);
