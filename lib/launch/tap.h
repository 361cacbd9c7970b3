/* Listening to what rank 0 of a world prints, while its output goes on as usual.
 *
 * C's stdio holds back what it writes to a pipe, so rank 0's standard output is a terminal: one of
 * ours, or srun's or mpiexec's. Those two give all ranks the same two streams. So in a world of
 * several, rank 0 there writes all to the first, and the others to the second. */
#pragma once

#include "lib/launch/run.h"

/* Call it before the world starts. `tap` gets each piece of text, with the stream's number. */
void rf_world_tap(struct rf_world *world, rf_tap *tap, void *context);
/* Whether that channel of that process of the world carries rank 0's text alone. */
bool rf_world_is_tapped(const struct rf_world *world, uint32_t index, enum rf_channel channel);
/* As pipe2 with O_CLOEXEC, but the writer sees a terminal. */
int rf_terminal_pipe(int ends[2]);
/* Each rank calls this before it starts its command. */
void rf_rank_sort_output(uint32_t rank);
