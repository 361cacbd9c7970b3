/* The rules of successive halving, applied to a search's state.
 *
 * An outcome ends an attempt, drops its candidate or calls for another try. Once all contestants
 * are through a rung, the best are promoted to the next. A baseline is a candidate that is always
 * promoted, and takes nobody's place. Nothing here starts anything. */
#pragma once

#include "lib/search/outcome.h"

#define RF_NO_WINNER UINT32_MAX

void rf_search_collect(struct rf_search *search, struct rf_attempt *attempt,
                       const struct rf_outcome *outcome);
/* After this, no further try starts. */
void rf_search_interrupt(struct rf_search *search, const char *why);
/* Promotes where a rung is over, and ends the search after the last. True if anything changed. */
bool rf_search_promote(struct rf_search *search);
/* Gives the failures that ended a search another chance. */
void rf_search_retry(struct rf_search *search);

uint32_t rf_search_winner(const struct rf_search *search);
/* Removes the checkpoints of candidates that have lost or failed, but not of baselines. */
void rf_search_prune(const struct rf_search *search);
