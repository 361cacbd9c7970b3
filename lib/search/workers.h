/* A search's loader workers, which its file and the job around it may both state.
 *
 * A job that was sized with --dp-search has settled them already. In any other job the file's word
 * counts, and the job's --dp-workers stands in where the file has none. The job's --dp-loader goes
 * before the file's. An executor then fills in a count that is still unset. */
#pragma once

#include "lib/search/state.h"
#include "planner/sizing/plan.h"

/* For a search that runs in a job, or may. `plan` is that job's, or NULL if there is none. */
void rf_search_take_workers_of_job(struct rf_search *search, const struct rf_plan *plan);
