/* On a cluster without job_submit/rankfit, the submitting command shows the plan itself. */
#pragma once

#include <slurm/spank.h>

#include "plugin/spank/submit_flags.h"

/* For a new job with --dp- options. It never refuses one. */
void rf_advice_offer(spank_t spank, const struct rf_command_line *line,
                     enum rf_submitter submitter);

/* Then the controller has no plan to give. */
bool rf_advice_was_given(void);
