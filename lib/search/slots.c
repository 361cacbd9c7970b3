#include "lib/search/slots.h"

struct rf_pool rf_pool;

struct rf_slot *rf_slot_of(const struct rf_attempt *attempt)
{
    for (struct rf_slot *slot = rf_pool.slots; slot < rf_pool.slots_end; slot++)
        if (slot->attempt == attempt)
            return slot;
    return NULL;
}

bool rf_slots_share_node(const struct rf_slot *one, const struct rf_slot *other)
{
    for (uint32_t i = 0; i < one->placed.node_count; i++)
        for (uint32_t j = 0; j < other->placed.node_count; j++)
            if (one->placed.nodes[i] == other->placed.nodes[j])
                return true;
    return false;
}
