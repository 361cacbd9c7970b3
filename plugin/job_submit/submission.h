/* A job's description, read into the planner's terms. Every field of it is the user's. */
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
};

/* All the work that a job without --dp- options costs. */
bool rf_submission_has_request(const job_desc_msg_t *job);
/* `is_question` is set even after a failure, and so is `*goes_in_unsized`, as in a proposal. */
bool rf_submission_read(const job_desc_msg_t *job, struct rf_submission *submission,
                        bool *goes_in_unsized, struct rf_message *error);
/* The job's size if it were not given that plan. */
struct rf_job_flags_size rf_submission_size_without(const struct rf_submission *submission,
                                                    const struct rf_plan *plan);
