/* A job's description, read into the planner's terms. Every field of it is the user's. */
#ifndef RANKFIT_JOB_SUBMIT_SUBMISSION_H
#define RANKFIT_JOB_SUBMIT_SUBMISSION_H

#include "planner/request.h"
#include "planner/stated.h"
#include "plugin/slurm_release.h"

struct rf_submission {
    struct rf_request request;
    struct rf_stated stated;
    bool is_question; /* see protocol.h */
    bool is_answered;
    bool is_test;
};

/* All the work that a job without --dp- options costs. */
bool rf_submission_has_request(const job_desc_msg_t *job);
/* `is_question` is set even after a failure. */
bool rf_submission_read(const job_desc_msg_t *job, struct rf_submission *submission,
                        struct rf_message *error);

#endif
