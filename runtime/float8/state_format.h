/* This module turns a tracker into the bytes that users keep in checkpoints, and back.
 * docs/formats.md has their layout, which every later release must read. The trackers here are
 * copies on the host. */
#ifndef RANKFIT_FLOAT8_STATE_FORMAT_H
#define RANKFIT_FLOAT8_STATE_FORMAT_H

#include "tracker.h"

/* Lists the history, oldest first. `list` has room for all of it; returns how much is used. */
int list_history(struct tracker *tracker, float *list);

/* *state is from malloc(), for the caller to free. */
rankfit_status state_write(const struct tracker *tracker, const float *history, int history_count,
                           void **state, size_t *size);

/* Reads into a tracker that has been cleared. */
rankfit_status state_read(const uint8_t *state, size_t size, struct tracker *tracker);

#endif
