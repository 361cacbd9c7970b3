#include "planner/rungs/free_gpus.h"

#include <string.h>

#include "lib/base/arithmetic.h"

uint32_t rf_free_gpus_ranks_per_node(uint32_t world_size, uint32_t gpus_per_node)
{
    uint32_t fewest = rf_divide_up(world_size, gpus_per_node);

    if (gpus_per_node == 0 || world_size == 0)
        return 0;
    for (uint32_t nodes = fewest; nodes <= fewest + 1; nodes++)
        if (world_size % nodes == 0)
            return world_size / nodes;
    return 0;
}

uint32_t rf_free_gpus_room(const uint32_t *free, uint32_t node_count, uint32_t gpus_per_node,
                           uint32_t world_size)
{
    uint32_t each = rf_free_gpus_ranks_per_node(world_size, gpus_per_node), pieces = 0;

    if (each == 0)
        return 0;
    /* A world of several pieces takes over half of a node with each, or is counted as if it did. */
    for (uint32_t node = 0; node < node_count; node++)
        pieces += each == world_size ? free[node] / each : free[node] >= each;
    return pieces / (world_size / each);
}

bool rf_free_gpus_take(uint32_t *free, uint32_t node_count, uint32_t gpus_per_node,
                       uint32_t world_size, bool *taken)
{
    uint32_t each = rf_free_gpus_ranks_per_node(world_size, gpus_per_node), missing = world_size;

    if (!rf_free_gpus_room(free, node_count, gpus_per_node, world_size))
        return false;
    memset(taken, 0, node_count * sizeof(*taken));
    for (uint32_t level = each; missing; level++) {
        for (uint32_t node = 0; missing && node < node_count; node++) {
            if (!taken[node] && free[node] == level) {
                taken[node] = true;
                free[node] -= each;
                missing -= each;
            }
        }
    }
    return true;
}
