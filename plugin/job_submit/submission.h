/* A job's description, read into the planner's terms. Slurm's commands send some values that they
 * have derived as if the user had typed them, and this tells the two apart. Every field comes from
 * the user, so none is trusted. */
#pragma once

#include "planner/sizing/plan.h"
#include "plugin/slurm_release.h"

struct rf_submission {
    struct rf_request request;
    struct rf_job_flags job_flags;
    struct rf_job_flags_size asked; /* by the flags that other plugins see too */
    bool is_question;               /* see protocol.h */
    bool is_answered;
    bool is_test;
    bool can_retry; /* it comes from sbatch, srun or salloc, and is no test */
};

/* `is_question`, `is_test` and `*failure` are set even if this fails. */
bool rf_submission_read(const job_desc_msg_t *job, struct rf_submission *submission,
                        enum rf_plan_failure *failure, struct rf_message *error);
/* The job's size if it were not given that plan. */
struct rf_job_flags_size rf_submission_size_without(const struct rf_submission *submission,
                                                    const struct rf_plan *plan);
