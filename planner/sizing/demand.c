#include "planner/sizing/demand.h"

#include "lib/base/arithmetic.h"

uint32_t rf_demand_of_piece(const struct rf_training *training, const struct rf_placed_world *world,
                            uint32_t piece, uint32_t cpus_per_core)
{
    uint32_t ranks = world->ranks_per_node, size = world->node_count * ranks;
    uint32_t loaders = rf_training_loaders_below(training, size, (piece + 1) * ranks) -
                       rf_training_loaders_below(training, size, piece * ranks);

    return loaders * rf_round_up(rf_training_need(training, true), cpus_per_core) +
           (ranks - loaders) * rf_round_up(rf_training_need(training, false), cpus_per_core);
}

uint32_t rf_demand_per_task(const struct rf_training *training, const struct rf_placed_world *world,
                            uint32_t cpus_per_core)
{
    uint32_t neediest = 0, pieces = rf_demand_is_even(training) ? 1 : world->node_count;

    for (uint32_t piece = 0; piece < pieces; piece++)
        neediest = rf_max(neediest, rf_demand_of_piece(training, world, piece, cpus_per_core));
    return rf_round_up(rf_divide_up(neediest, world->ranks_per_node), cpus_per_core);
}
