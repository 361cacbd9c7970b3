/* The planner's entry: from a request, the job's own flags, the site's policy and its cluster to a
 * plan.
 *
 * It first finds the nodes that the job can use (cluster/supply.h). A request with worlds is then
 * laid out on some of them (worlds.h). One without keeps Slurm's tasks and nodes, and only its CPUs
 * rise (raising.h). This runs inside slurmctld, so nothing in the planner has state, does I/O or
 * exits, and its work is bounded. */
#pragma once

#include "planner/cluster/cluster.h"
#include "planner/sizing/plan_placement.h"

bool rf_plan_job(const struct rf_site *site, const struct rf_cluster *cluster,
                 const struct rf_request *request, const struct rf_job_flags *job_flags,
                 struct rf_proposal *proposal, struct rf_message *error);
