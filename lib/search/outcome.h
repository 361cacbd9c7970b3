/* How one try ended. Whoever ran it writes this down, so it counts even if the controller is gone.
 */
#pragma once

#include "lib/search/state.h"

enum rf_ending {
    RF_ENDED_DONE,
    RF_ENDED_PAUSED,
    RF_ENDED_FAILED,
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
};

#define RF_UNWRITTEN_REASON \
    "a try could not write to the search's folder; see that it is writable and has room"

/* Judges the result and the checkpoint of ranks that exited 0. */
void rf_outcome_judge(const struct rf_search *search, const struct rf_attempt *attempt,
                      struct rf_outcome *outcome);
/* Explains ranks that did not, from the end of what they printed. */
void rf_outcome_explain(const char *printed, bool kernel_ran_out, struct rf_outcome *outcome);

bool rf_outcome_save(const struct rf_search *search, const struct rf_attempt *attempt,
                     const struct rf_outcome *outcome, struct rf_message *error);
/* Of the attempt's latest try. False if it has none. */
bool rf_outcome_load(const struct rf_search *search, const struct rf_attempt *attempt,
                     struct rf_outcome *outcome);
/* Every rank of the try has exited with status 0, by its own account. */
bool rf_ranks_have_succeeded(const struct rf_search *search, const struct rf_attempt *attempt);
