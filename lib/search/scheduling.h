/* Puts a search into the planner's terms, to ask it who starts next and on how many GPUs. The
 * planner learns how long a rung takes, and how candidates scale, from the attempts that are done.
 */
#pragma once

#include "lib/search/state.h"

/* Leaves `room_now` at 0. `gpus` has each node's, of which a node has at most `gpus_per_node`. */
void rf_capacity_of_nodes(const struct rf_definition *definition, const uint32_t *gpus,
                          uint32_t node_count, uint32_t gpus_per_node,
                          struct rf_capacity *capacity);
/* As rf_wave_attempt has them. 0 if none of the capacity's keeps the candidate's global batch. */
uint32_t rf_sizes_of(const struct rf_definition *definition, const struct rf_candidate *candidate,
                     const struct rf_capacity *capacity);
bool rf_capacity_suits(const struct rf_definition *definition, const struct rf_capacity *capacity,
                       struct rf_message *error);
/* False unless the batch keeps a candidate below the world size that the others' leaving frees. */
bool rf_batch_holds_back(const struct rf_definition *definition, const struct rf_capacity *capacity,
                         struct rf_message *warning);

/* Gives a world size to the waiting attempts that should start now, and 0 to the others. */
void rf_search_plan(struct rf_search *search);
