/* What the outcome of a try does to its attempt: it ends it, calls for another try, or drops the
 * candidate.
 *
 * A candidate is dropped for a fault of its own only once that is shown: it has crashed again on
 * other GPUs, or has run out of memory with its nodes to itself. If it runs out of tries in any
 * other way, the attempt says that the fault was not its own, and the winner is in doubt. */
#pragma once

#include "lib/search/outcome.h"

void rf_search_collect(struct rf_search *search, struct rf_attempt *attempt,
                       const struct rf_outcome *outcome);
/* After this, no further try starts. */
void rf_search_interrupt(struct rf_search *search, const char *why);
/* Gives a failed attempt all of its tries again, unless its result has the metric by now. */
void rf_attempt_retry(struct rf_search *search, struct rf_attempt *attempt);
