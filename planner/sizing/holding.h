/* This holds a job to the nodes that it was planned for. Its GPUs and CPUs per node keep it from
 * most others, and the rest are excluded by name: those with MIG slices, the larger ones if it
 * takes whole nodes, and those where the site allows it fewer CPUs. */
#pragma once

#include "planner/cluster/supply.h"
#include "planner/sizing/plan.h"

/* Sets the proposal's `excluded_nodes`, with a note if there are any. */
bool rf_hold_to_offers(const struct rf_demand *demand, const struct rf_supply *supply,
                       const struct rf_offers *chosen, struct rf_proposal *proposal,
                       struct rf_message *error);
