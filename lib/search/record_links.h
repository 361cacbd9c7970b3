/* A search's records lie with those of the jobs that it ran in, and its folder links to them. So
 * `rankfit report` finds them both by a job's id and by the search's folder. */
#pragma once

#include "lib/records/records.h"
#include "lib/search/state.h"
#include "lib/slurm/allocation.h"

/* Opens this process's recording, in that job or with NULL on this machine. */
void rf_search_open_records(const struct rf_search *search, const struct rf_allocation *allocation);
/* Returns false if no search is in `folder`. Otherwise it adds the records of the search's jobs,
 * and sets `error` to why there may be none. */
bool rf_search_read_records(const char *folder, struct rf_records *records,
                            struct rf_message *error);
