/* Under Mode=advise, a job's line in slurmctld's log. docs/starting-gently.md has its fields. */
#ifndef RANKFIT_JOB_SUBMIT_ADVICE_LOG_H
#define RANKFIT_JOB_SUBMIT_ADVICE_LOG_H

#include "planner/plan.h"
#include "plugin/job_submit/submission.h"

/* `refusal` is NULL if the job could be planned. A submission that makes no job gets no line. */
void rf_advice_log(const job_desc_msg_t *job, const struct rf_submission *submission,
                   const struct rf_proposal *proposal, const char *refusal);

#endif
