/* Taking a search up with a file that has further candidates or rungs.
 *
 * The state and the folders go by a candidate's number, so it keeps that wherever the new file puts
 * it. A rung that has begun keeps its final target, by which candidates size their schedules, so
 * that those who come later train as the earlier did. Both are stored in state-order.json. */
#pragma once

#include "lib/search/state.h"

/* Gives the search `definition` in place of its own, and the new candidates wait for the first
 * rung. It refuses a file that lacks what was trained, or with which a rung could not be fair, and
 * `definition` then stays the caller's. */
bool rf_search_extend(struct rf_search *search, struct rf_definition *definition,
                      struct rf_message *error);

/* Whether it has trained something that must not be lost. */
bool rf_attempt_has_work(const struct rf_attempt *attempt);
