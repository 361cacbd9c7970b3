/* The rules of successive halving, applied to a search's state.
 *
 * Once all contestants are through a rung, the best are promoted to the next. A baseline is a
 * candidate that is always promoted, and takes nobody's place. Nothing here starts anything.
 *
 * Who is promoted follows from the results that exist, and not from the order in which they came.
 * So a result that comes late, as from a failure that is tried again, may displace a candidate that
 * has already gone on. What that one has trained since is kept, and counts if it gets back in.
 *
 * An asynchronous search applies the same rule to the results so far, in rungs that are not over.
 * Those promotions are displaced in the same way, so it ends with the same winner. */
#pragma once

#include "lib/search/collect.h"

#define RF_NO_WINNER UINT32_MAX

/* Promotes where a rung is over, and ends the search after the last. True if anything changed. */
bool rf_search_promote(struct rf_search *search);
/* Readies a stored search, whose table may have grown, for a new controller. Failures that were not
 * the candidate's own are tried again, and with `retries_all` the others too. A search that had
 * ended is running afterwards if there is anything to train. */
void rf_search_reopen(struct rf_search *search, bool retries_all);

uint32_t rf_search_winner(const struct rf_search *search);
/* Returns a failed attempt whose candidate might have beaten the winner, or NULL. */
const struct rf_attempt *rf_search_doubt(const struct rf_search *search);
/* Removes the checkpoints of candidates that have lost, but not of baselines. */
void rf_search_prune(const struct rf_search *search);
