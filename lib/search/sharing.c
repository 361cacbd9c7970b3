#include "lib/search/sharing.h"

#include <stdlib.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"

/* Returns a bit for each taken place of each of the pool's GPUs, for the caller to free. */
static uint64_t *find_taken(uint32_t per_gpu, uint32_t *gpus_in_use)
{
    uint64_t *taken =
        rf_allocate((size_t)rf_pool.node_count * rf_pool.gpus_per_node, sizeof(*taken));

    for (const struct rf_slot *slot = rf_pool.slots; slot < rf_pool.slots_end; slot++) {
        if (slot->placed.node_count) {
            uint32_t gpu = slot->placed.nodes[0] * rf_pool.gpus_per_node + slot->place / per_gpu;

            *gpus_in_use += !taken[gpu];
            taken[gpu] |= slot->held > 1 ? UINT64_MAX : UINT64_C(1) << slot->place % per_gpu;
        }
    }
    return taken;
}

bool rf_sharing_place(struct rf_slot *slot)
{
    const struct rf_attempt *attempt = slot->attempt;
    uint32_t per_gpu = rf_pool.search->definition->per_gpu, gpus = rf_pool.gpus_per_node;
    uint32_t in_use = 0, chosen = RF_UNSET, fewest;
    uint64_t *taken = find_taken(per_gpu, &in_use);

    slot->held = attempt->alone_size ? gpus * per_gpu : attempt->crashes ? per_gpu : 1;
    fewest = slot->held > 1 ? 1 : per_gpu;
    for (uint32_t node = 0; node < rf_pool.node_count; node++) {
        uint64_t avoided = rf_pool.bits_on(node, slot->avoided);

        for (uint32_t gpu = 0; rf_pool.free[node] >= slot->held && gpu < gpus; gpu++) {
            uint32_t load = (uint32_t)__builtin_popcountll(taken[node * gpus + gpu]);

            if (load < fewest && !(avoided >> gpu & 1) &&
                (load || in_use < rf_pool.search->capacity.gpus)) {
                fewest = load;
                chosen = node * gpus + gpu;
            }
        }
    }
    if (chosen != RF_UNSET) {
        slot->placed.nodes[slot->placed.node_count++] = chosen / gpus;
        slot->gpus[chosen / gpus] = UINT64_C(1) << chosen % gpus;
        slot->place = chosen % gpus * per_gpu + (uint32_t)__builtin_ctzll(~taken[chosen]);
        rf_pool.free[chosen / gpus] -= slot->held;
    }
    free(taken);
    return chosen != RF_UNSET;
}

struct rf_gpu_part rf_sharing_part(const struct rf_slot *slot)
{
    uint32_t per_gpu = rf_pool.search->definition->per_gpu;

    if (per_gpu == 1)
        return (struct rf_gpu_part){0};
    return (struct rf_gpu_part){slot->place / per_gpu, slot->place % per_gpu,
                                slot->held > 1 ? 1 : per_gpu};
}
