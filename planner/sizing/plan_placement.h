/* The placement of a plan's worlds, which is found again wherever it is needed. */
#pragma once

#include "planner/sizing/plan.h"

enum rf_fit rf_plan_place(const struct rf_plan *plan, struct rf_placed_world **placement);
/* The same, taking what it has spent from `*effort`. */
enum rf_fit rf_plan_place_within(const struct rf_plan *plan, uint32_t *effort,
                                 struct rf_placed_world **placement);
