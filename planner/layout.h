/* How many nodes a job takes, and how many GPUs and tasks on each. */
#ifndef RANKFIT_PLANNER_LAYOUT_H
#define RANKFIT_PLANNER_LAYOUT_H

#include "planner/placement.h"
#include "planner/site.h"
#include "planner/stated.h"

struct rf_layout {
    struct rf_grid grid;
    uint32_t tasks_per_node;
};

/* The fewest idle GPUs, then the fewest nodes. */
enum rf_fit rf_layout_find(const struct rf_request *request, const struct rf_stated *stated,
                           const struct rf_partition *partition, struct rf_layout *layout);

/* Says why rf_layout_find found none, and names the nearest request that works. */
void rf_layout_explain(const struct rf_request *request, const struct rf_stated *stated,
                       const struct rf_partition *partition, struct rf_message *error);

#endif
