/* Advancing a search: collect the tries that have ended, promote, and start what is next.
 *
 * The controller does this whenever something happens. Under a detached executor each job that ends
 * does it too, so the state is then locked and read from disk each time. */
#pragma once

#include "lib/search/state.h"

/* Starts the waiting attempts that have a world size, once that is on disk. If the state cannot be
 * saved, this interrupts the search and returns false. */
bool rf_search_start_planned(struct rf_search *search);

/* The caller holds RF_LOCK_STATE, or is the only one that can. It fails as the above does. */
bool rf_search_advance(struct rf_search *search);

/* Takes the lock, replaces `*search` by the state on disk, and advances that. With `stop_reason` it
 * first interrupts the search. */
bool rf_search_advance_shared(struct rf_search **search, const char *stop_reason,
                              struct rf_message *error);

/* Saves the state, and the results beside it. */
bool rf_search_publish(const struct rf_search *search, struct rf_message *error);
