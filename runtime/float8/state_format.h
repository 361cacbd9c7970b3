/* A tracker as saved bytes. docs/float8.md has the layout. Both trackers here are on the host. */
#ifndef RANKFIT_FLOAT8_STATE_FORMAT_H
#define RANKFIT_FLOAT8_STATE_FORMAT_H

#include "tracker.h"

/* Oldest first. `list` has room for the whole history; returns how much of it is used. */
int list_history(struct tracker *tracker, float *list);

/* *state is from malloc(). */
rankfit_status state_write(const struct tracker *tracker, const float *history, int history_count,
                           void **state, size_t *size);

/* Into a tracker that has been cleared. */
rankfit_status state_read(const uint8_t *state, size_t size, struct tracker *tracker);

#endif
