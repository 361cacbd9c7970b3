/* What a result has beside its standing: the candidate's parameters, and all that it reported. Each
 * is a flat JSON object of numbers and printable text, for the caller to release. */
#pragma once

#include "lib/base/json_values.h"
#include "lib/search/state.h"

/* Those of a listed candidate are read from its arguments: --lr 0.1, --lr=0.1, lr=0.1 or --amp. */
json_object *rf_parameters_json(const struct rf_candidate *candidate);
/* This reads the attempt's result file. It is empty unless the attempt is done. */
json_object *rf_metrics_json(const struct rf_search *search, const struct rf_attempt *attempt);
