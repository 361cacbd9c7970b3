/* Advancing a search: collect the tries that have ended, promote, and start what is next.
 *
 * The controller does this whenever something happens. Under a detached executor each job that ends
 * does it too, so the state is then locked and read from disk each time. */
#pragma once

#include "lib/search/state.h"

/* Starts the waiting attempts that have a world size, once that is on disk. False, with the search
 * interrupted, if the state cannot be saved. */
bool rf_search_start_planned(struct rf_search *search);

/* The caller holds RF_LOCK_STATE, or is the only one that can. False as above. */
bool rf_search_advance(struct rf_search *search);

/* Takes the lock, replaces `*search` by the state on disk, and advances that. With `stop_reason` it
 * first interrupts the search. */
bool rf_search_advance_shared(struct rf_search **search, const char *stop_reason,
                              struct rf_message *error);

/* The state, and the results beside it. */
bool rf_search_publish(const struct rf_search *search, struct rf_message *error);
