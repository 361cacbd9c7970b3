/* `rankfit search --check`, which tests that a candidate keeps its side of the contract.
 *
 * It trains the first candidate to the second rung twice: unbroken, and through a checkpoint, a
 * pause and another world size. Both must give the same metric. The tries are ordinary ones, which
 * the search's own executor runs. */
#pragma once

#include "lib/search/controller.h"

/* Gives each finding to `tell` as it comes, and returns whether the candidate has passed. */
bool rf_search_check(struct rf_controller *controller, rf_notify *tell);
