/* How one try ended, in the terms that the search acts on.
 *
 * An outcome is made of the world's result, the candidate's result file and its checkpoint. Whoever
 * ran the try stores it in the try's folder, so it counts even if the controller is gone. */
#pragma once

#include "lib/launch/world_result.h"
#include "lib/search/state.h"
#include "lib/slurm/allocation.h"

enum rf_ending {
    RF_ENDED_DONE,
    RF_ENDED_PAUSED,
    RF_ENDED_FAILED,  /* perhaps by a fault of its own */
    RF_ENDED_LOST,    /* through no fault of the candidate's; tried again a few times */
    RF_ENDED_STOPPED, /* with the search, and without a checkpoint */
    RF_ENDED_BLOCKED, /* by a fault that would hit the others too, so the search stops */
};

struct rf_outcome {
    enum rf_ending ending;
    bool was_signalled; /* from outside */
    double seconds;
    double metric;
    struct rf_message reason;
    enum rf_fault fault;    /* if it failed */
    struct rf_message gpus; /* that it ran on, or after a failure that of the first rank to fail */
    double cold_seconds;    /* A warm start would have saved so many of its seconds. */
};

#define RF_UNWRITTEN_REASON \
    "a try could not write to the search's folder; see that it is writable and has room"
#define RF_KILLED_REASON "the process of rankfit's that ran it was killed"

void rf_outcome_set(struct rf_outcome *outcome, enum rf_ending ending, const char *reason, ...)
    RF_PRINTF(3);
void rf_outcome_set_time_limit(struct rf_outcome *outcome);
/* Judges the result and the checkpoint of ranks that exited 0. */
void rf_outcome_judge(const struct rf_search *search, const struct rf_attempt *attempt,
                      struct rf_outcome *outcome);
/* Explains a failed world. `printed`, the end of its log, may show that memory or room ran out. */
void rf_outcome_explain(const struct rf_world_result *result, const char *printed,
                        struct rf_outcome *outcome);
/* Changes the outcome of a failed try if its job is ending, or has lost one of the try's nodes. */
void rf_outcome_blame_job(const struct rf_allocation *part, struct rf_outcome *outcome);

bool rf_outcome_save(const struct rf_search *search, const struct rf_attempt *attempt,
                     const struct rf_outcome *outcome, struct rf_message *error);
/* Loads that of the attempt's latest try, and returns false if it has none. */
bool rf_outcome_load(const struct rf_search *search, const struct rf_attempt *attempt,
                     struct rf_outcome *outcome);
/* Says whether every rank of the try has exited with status 0, by its own account. */
bool rf_ranks_have_succeeded(const struct rf_search *search, const struct rf_attempt *attempt);
