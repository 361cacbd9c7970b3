/* One turn of a search: collect what has ended, promote, and start what is next. */
#pragma once

#include "lib/search/state.h"

/* Starts the waiting attempts that have a world size, once that is on disk. False, with the search
 * interrupted, if the state cannot be saved. */
bool rf_search_start_planned(struct rf_search *search);

/* The caller holds RF_LOCK_STATE, or is the only one that can. False as above. */
bool rf_search_advance(struct rf_search *search);

/* Takes the lock, replaces `*search` by the state on disk, and takes a turn. With `stop_reason` it
 * first interrupts the search. */
bool rf_search_advance_shared(struct rf_search **search, const char *stop_reason,
                              struct rf_message *error);

/* The state, and the results beside it. */
bool rf_search_publish(const struct rf_search *search, struct rf_message *error);
