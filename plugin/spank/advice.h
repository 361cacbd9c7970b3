/* On a cluster whose controller lacks job_submit/rankfit, nothing can resize a job. So sbatch, srun
 * and salloc have the rankfit command plan it, and show the plain flags that would give that plan.
 * The job goes in as it is, and is never refused. */
#pragma once

#include "lib/job/submit_flags.h"

/* For a new job with --dp- options. On other clusters it does nothing. */
void rf_advice_offer(struct rf_submit_flags *flags);

/* If so, the controller has no plan to give. */
bool rf_advice_was_given(void);
