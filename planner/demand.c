#include "planner/demand.h"

#include "planner/arithmetic.h"

uint32_t rf_demand_of_piece(const struct rf_training *training, const struct rf_placed_world *world,
                            uint32_t piece, uint32_t cpus_per_core)
{
    uint32_t size = world->node_count * world->ranks_per_node, cpus = 0;

    for (uint32_t local = 0; local < world->ranks_per_node; local++) {
        bool loads = rf_training_loads(training, size, piece * world->ranks_per_node + local);

        cpus += rf_round_up(rf_training_need(training, loads), cpus_per_core);
    }
    return cpus;
}

uint32_t rf_demand_per_task(const struct rf_training *training, const struct rf_placed_world *world,
                            uint32_t cpus_per_core)
{
    uint32_t neediest = 0;

    for (uint32_t piece = 0; piece < world->node_count; piece++)
        neediest = rf_max(neediest, rf_demand_of_piece(training, world, piece, cpus_per_core));
    return rf_round_up(rf_divide_up(neediest, world->ranks_per_node), cpus_per_core);
}
