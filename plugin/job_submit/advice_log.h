/* Under Mode=advise a job is left as it is, and slurmctld's log gets a line that says what the plan
 * would have done. Admins' scripts read these lines; docs/formats.md has their fields. */
#pragma once

#include "planner/sizing/plan.h"
#include "plugin/job_submit/submission.h"

/* `refusal` is NULL if the job could be planned. A submission that makes no job gets no line. */
void rf_advice_log(const job_desc_msg_t *job, const struct rf_submission *submission,
                   const struct rf_proposal *proposal, const char *refusal);
