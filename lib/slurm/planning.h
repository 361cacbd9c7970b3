/* This plans a job in the command, as job_submit would: for the nodes that Slurm has now, under
 * the policy of rankfit.conf if there is one. */
#pragma once

#include "planner/sizing/plan.h"

enum rf_planning {
    RF_PLANNING_DONE,
    RF_PLANNING_FAILED, /* the proposal's `failure` says what follows for the job */
    RF_PLANNING_NO_CLUSTER,
};

/* `config` names another file, or is NULL. If it describes nodes, the plan is for those. The nodes
 * in the usual file count only if Slurm cannot be asked. */
enum rf_planning rf_plan_on_cluster(const char *config, const struct rf_request *request,
                                    const struct rf_job_flags *job_flags,
                                    struct rf_proposal *proposal, struct rf_message *error);
