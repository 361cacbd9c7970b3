/* What `rankfit plan --dp-search` adds to a plan: the rungs and their waves. The planner plays the
 * search through with perfect scaling, and its busiest moment is what sizes the job. */
#pragma once

#include "lib/base/json_values.h"
#include "lib/search/definition.h"
#include "planner/sizing/plan.h"

/* Finds the numbers that size a job for the search, as rf_request_set_search takes them. */
bool rf_search_numbers(const struct rf_definition *definition, struct rf_search_size *size,
                       struct rf_message *error);
/* The same from the file, for a job that is to run the search. */
bool rf_search_job_size(const char *path, struct rf_search_size *size, struct rf_message *error);

/* Plays the search on the proposal's GPUs, and adds warnings to its notes. The caller frees it. */
struct rf_preview *rf_search_preview_create(const struct rf_definition *definition,
                                            struct rf_proposal *proposal, struct rf_message *error);
void rf_search_preview_print(const struct rf_definition *definition,
                             const struct rf_preview *preview, FILE *out);
json_object *rf_search_preview_json(const struct rf_definition *definition,
                                    const struct rf_preview *preview);
