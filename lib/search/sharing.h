/* Several tries on one GPU, under resources.candidates_per_gpu.
 *
 * The pool then counts places, of which each GPU has that many. A try takes one on the emptiest
 * GPU, and a share of that GPU's CPUs with it. A try that follows a crash takes a whole GPU, so a
 * candidate is never dropped for what happened beside a neighbour. */
#pragma once

#include "lib/search/slots.h"

/* Gives the slot its node, GPU and place, or returns false if none is free. */
bool rf_sharing_place(struct rf_slot *slot);
/* Gives the slot's part of a GPU. It is all zeros in a search that shares none. */
struct rf_gpu_part rf_sharing_part(const struct rf_slot *slot);
