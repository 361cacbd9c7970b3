/* This works out how many CPUs a placed world needs on each of its nodes. A piece is the part of a
 * world on one node. Pieces differ where only some ranks load data. */
#pragma once

#include "planner/sizing/placement.h"

/* Whole cores for each of a world's ranks on its node number `piece`. */
uint32_t rf_demand_of_piece(const struct rf_training *training, const struct rf_placed_world *world,
                            uint32_t piece, uint32_t cpus_per_core);
/* The --cpus-per-task of a step with a task per rank. Slurm's tasks are all alike, so this
 * serves the world's neediest node. */
uint32_t rf_demand_per_task(const struct rf_training *training, const struct rf_placed_world *world,
                            uint32_t cpus_per_core);

/* Every rank loads, so all pieces of a world need the same. */
static inline bool rf_demand_is_even(const struct rf_training *training)
{
    return training->tensor_parallel == 1 && training->pipeline_parallel <= 2;
}
