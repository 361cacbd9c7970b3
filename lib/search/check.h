/* `rankfit search --check`, which tests that a candidate keeps its side of the contract.
 *
 * It trains the first candidate to the second rung three times: unbroken, through a checkpoint and
 * a pause, and at another world size. All must give the same metric. The tries are ordinary ones,
 * which the search's own executor runs. */
#pragma once

#include "lib/search/controller.h"

/* Sums in another order, and a GPU's own choices, move a metric by less than this many percent. */
#define RF_CHECK_TOLERANCE "1%"

/* Gives each finding to `tell` as it comes, and returns whether the candidate has passed.
 * `tolerance` is in percent. */
bool rf_search_check(struct rf_controller *controller, double tolerance, rf_notify *tell);
