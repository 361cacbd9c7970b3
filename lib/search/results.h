/* A search's results, for programs. */
#pragma once

#include "lib/base/json_values.h"
#include "lib/search/state.h"

/* waiting, paused, running, failed; and for an attempt that is done: promoted, eliminated, or
 * finished if it is in the last rung or its rung is not decided yet. */
const char *rf_attempt_status(const struct rf_search *search, const struct rf_attempt *attempt);

/* For the caller to free; NULL if there is no winner, or the candidates keep no checkpoints. */
char *rf_winner_checkpoint(const struct rf_search *search);

json_object *rf_results_json(const struct rf_search *search);
/* results.json and results.csv */
bool rf_results_save(const struct rf_search *search, struct rf_message *error);
