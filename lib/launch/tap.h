/* Listening to what rank 0 of a world prints, while its output goes on as usual.
 *
 * srun and mpiexec give all ranks the same two streams. So in a world of several, rank 0 there
 * writes all to the first, and the others to the second. It gets no terminal, as progress bars
 * would then be cut to its width, and print other lines than in the user's batch jobs. */
#pragma once

#include "lib/launch/run.h"

/* Call it before the world starts. `tap` gets each piece of text, with the stream's number. */
void rf_world_tap(struct rf_world *world, rf_tap *tap, void *context);
/* Whether that channel of that process of the world carries rank 0's text alone. */
bool rf_world_is_tapped(const struct rf_world *world, uint32_t index, enum rf_channel channel);
/* Each rank calls this before it starts its command. */
void rf_rank_sort_output(uint32_t rank);
