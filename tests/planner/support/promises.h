/* What holds for every plan, worked out here rank by rank and without the planner's shortcuts. */
#ifndef RANKFIT_TESTS_PLANNER_SUPPORT_PROMISES_H
#define RANKFIT_TESTS_PLANNER_SUPPORT_PROMISES_H

#include "planner/sizing/plan.h"

/* Plans for the nodes that the site describes. */
bool plan_on_site(const struct rf_site *site, const struct rf_request *request,
                  const struct rf_job_flags *job_flags, struct rf_proposal *proposal,
                  struct rf_message *error);

/* The first promise that the proposal breaks, or NULL. */
const char *broken_promise(const struct rf_site *site, const struct rf_request *request,
                           const struct rf_job_flags *job_flags,
                           const struct rf_proposal *proposal);

#endif
