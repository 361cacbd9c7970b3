/* A search's results for programs, as results.json and results.csv and as `--json` prints them.
 * They are made from the state each time, and never read back. */
#pragma once

#include "lib/base/json_values.h"
#include "lib/base/path.h"
#include "lib/search/state.h"

/* Returns waiting, paused, running or failed. An attempt that is done is promoted, eliminated, or
 * finished if it is in the last rung or its rung is not decided yet. */
const char *rf_attempt_status(const struct rf_search *search, const struct rf_attempt *attempt);

struct rf_standing {
    const struct rf_attempt *last; /* the furthest attempt that counts */
    const struct rf_attempt *done; /* the furthest of those that has a result, or NULL */
    bool is_on_top;
    double rank_by; /* lower is better */
};

/* One for each candidate, by how far it got and then by its metric. For the caller to free. */
struct rf_standing *rf_standings(const struct rf_search *search, bool running_first);

/* The path is empty if there is no winner, or the candidates keep no checkpoints. */
struct rf_path rf_winner_checkpoint(const struct rf_search *search);

json_object *rf_results_json(const struct rf_search *search);
bool rf_results_save(const struct rf_search *search, struct rf_message *error);
