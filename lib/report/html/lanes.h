/* The geometry of the page's timeline. Each GPU has a lane, and a world's ranks in neighbouring
 * lanes are joined into one block, so that even a large search makes a small page. */
#pragma once

#include "lib/base/json_values.h"

struct rf_lane {
    const char *node, *gpu; /* "" if unknown */
    double end;
};

/* Ranks of one world that run side by side in neighbouring lanes. */
struct rf_block {
    size_t world; /* its index in the report */
    size_t lane, lane_count;
    double start, end;
    double first_batch; /* NAN if not measured */
};

struct rf_lanes {
    struct rf_lane *lanes;
    size_t lane_count;
    struct rf_block *blocks;
    size_t block_count;
    size_t left_out; /* the smallest blocks, if there are more than `most_blocks` */
    double start, end;
};

/* The names of the lanes point into `report`. */
struct rf_lanes rf_lanes_make(json_object *report, size_t most_blocks);
void rf_lanes_clear(struct rf_lanes *lanes);
