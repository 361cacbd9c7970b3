/* Puts a search into the planner's terms, to ask it who starts next and on how many GPUs. The
 * planner learns from the finished attempts how long a rung takes, and how candidates scale. */
#pragma once

#include "lib/search/state.h"

/* Counts the candidates that are no baselines. */
uint32_t rf_contestant_count(const struct rf_definition *definition);
/* `usable` and `free_gpus` count those of each node, and NULL stands for all. The second counts a
 * GPU that candidates share once for each of its free places. */
struct rf_capacity rf_capacity_of_nodes(const struct rf_definition *definition, uint32_t node_count,
                                        uint32_t gpus_per_node, const uint32_t *usable,
                                        const uint32_t *free_gpus);
/* Returns a bit for each of the capacity's sizes that keeps the candidate's global batch. */
uint32_t rf_sizes_of(const struct rf_definition *definition, const struct rf_candidate *candidate,
                     const struct rf_capacity *capacity);
bool rf_capacity_suits(const struct rf_definition *definition, const struct rf_capacity *capacity,
                       struct rf_message *error);
/* Refuses a command whose global batch would not be the file's. */
bool rf_command_keeps_batch(const struct rf_definition *definition, struct rf_message *error);
/* Says whether the batch keeps a candidate below the world size that the others' leaving frees. */
bool rf_batch_holds_back(const struct rf_definition *definition, const struct rf_capacity *capacity,
                         struct rf_message *warning);

/* Gives a world size to the waiting attempts that should start now, and 0 to the others. */
void rf_search_plan(struct rf_search *search);
