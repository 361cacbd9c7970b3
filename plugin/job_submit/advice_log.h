/* Under Mode=advise, a job's line in slurmctld's log. docs/formats.md has its fields. */
#pragma once

#include "planner/sizing/plan.h"
#include "plugin/job_submit/submission.h"

/* `refusal` is NULL if the job could be planned. A submission that makes no job gets no line. */
void rf_advice_log(const job_desc_msg_t *job, const struct rf_submission *submission,
                   const struct rf_proposal *proposal, const char *refusal);
