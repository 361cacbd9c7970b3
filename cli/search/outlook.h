/* What `rankfit plan --dp-search` adds to a plan: the rungs and their waves. */
#ifndef RANKFIT_CLI_SEARCH_OUTLOOK_H
#define RANKFIT_CLI_SEARCH_OUTLOOK_H

#include "cli/json_values.h"
#include "cli/search/definition.h"
#include "planner/plan.h"

/* The numbers that size a job for the search, as rf_request_set_search takes them. */
bool rf_search_numbers(const struct rf_definition *definition, char numbers[static 32],
                       struct rf_message *error);

/* The search on the proposal's GPUs; warnings become its notes. For the caller to free. */
struct rf_preview *rf_outlook_create(const struct rf_definition *definition,
                                     struct rf_proposal *proposal, struct rf_message *error);
void rf_outlook_print(const struct rf_definition *definition, const struct rf_preview *preview);
json_object *rf_outlook_json(const struct rf_definition *definition,
                             const struct rf_preview *preview);

#endif
