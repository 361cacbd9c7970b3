/* The planner's entry: from a request, the job's own flags and rankfit.conf to a plan.
 *
 * A request with worlds gets a layout (layout.h), a placement (placement.h) and then its CPUs
 * (sizing.h). One without keeps Slurm's tasks, and only its CPUs rise (raising.h). This runs inside
 * slurmctld, so nothing in the planner has state, does I/O or exits, and its work is bounded. */
#pragma once

#include "planner/sizing/plan.h"

bool rf_plan_job(const struct rf_site *site, const struct rf_request *request,
                 const struct rf_job_flags *job_flags, struct rf_proposal *proposal,
                 struct rf_message *error);

/* Finds again the placement that the plan was sized for. */
enum rf_fit rf_plan_place(const struct rf_plan *plan, struct rf_placed_world **placement);
