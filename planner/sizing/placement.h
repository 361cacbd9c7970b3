/* A placement says on which of a job's nodes each world lies. A world has the same number of ranks
 * on each of its nodes, and several worlds may share a node. The result depends on the arguments
 * alone, so it need not be stored with the job. */
#pragma once

#include "planner/request/request.h"

struct rf_grid {
    uint32_t nodes;
    uint32_t gpus_per_node;
    /* A world takes at most one node more than it would need if nodes had this many GPUs.
     * 0 lets it spread freely, as when the user has given the node count. */
    uint32_t widest;
};

struct rf_placed_world {
    uint32_t node_count;
    uint32_t ranks_per_node;
    uint32_t *nodes; /* ascending; node i has the ranks from i x ranks_per_node on */
};

enum rf_fit {
    RF_FITS,
    RF_DOES_NOT_FIT,
    RF_FIT_OUT_OF_EFFORT,
    RF_FIT_OUT_OF_MEMORY
};

/* Whether a world of this size may lie with that many ranks on each of its nodes. */
bool rf_grid_allows(const struct rf_grid *grid, uint32_t world_size, uint32_t ranks_per_node);

/* Splits the worlds as little as it can. The search is exact for everyday requests, and gives up
 * after a fixed number of steps on the others. Each step takes about a node's number of GPUs from
 * `*effort`, which starts at RF_MAX_EFFORT and which the many searches of a layout share.
 *
 * `*placement` gets the worlds in the request's order, as one block for the caller to free. With
 * `placement` NULL, this only tests whether there is any. */
enum rf_fit rf_placement_search(const struct rf_request *request, const struct rf_grid *grid,
                                uint32_t *effort, struct rf_placed_world **placement);
