/* Which waiting attempts of a search start now, and at what world size.
 *
 * `single_gpu` and `even_share` have a fixed rule. `adaptive` drafts a few schedules as waves of
 * equal worlds, plays each through behind the running attempts, and takes the one that ends
 * soonest. */
#pragma once

#include "planner/rungs/timing.h"

enum {
    RF_MAX_SIZES = 32
};

enum rf_strategy {
    RF_STRATEGY_ADAPTIVE,
    RF_STRATEGY_EVEN_SHARE,
    RF_STRATEGY_SINGLE_GPU
};

struct rf_size {
    uint32_t world_size;
    uint32_t room;     /* how many such worlds the search's GPUs hold at once */
    uint32_t room_now; /* and how many its free GPUs do */
    uint32_t warm;     /* So many are kept from earlier tries, or will be. */
};

struct rf_capacity {
    uint32_t gpus;
    uint32_t max_concurrent;
    uint32_t size_count;
    struct rf_size sizes[RF_MAX_SIZES]; /* ascending, each with room for one at least */
};

/* How many ranks can run at once. That is more than the GPUs where candidates share them. */
static inline uint32_t rf_capacity_places(const struct rf_capacity *capacity)
{
    return capacity->sizes[0].room > capacity->gpus ? capacity->sizes[0].room : capacity->gpus;
}

/* A candidate's attempt at its next rung, as the scheduler sees it. */
struct rf_wave_attempt {
    uint32_t candidate;
    uint32_t sizes; /* a bit for each of the capacity's that keeps its global batch; never 0 */
    double work;
    double slowness; /* its own time over the pooled prediction; 1 if it has not run */
    bool is_baseline;
    /* If it is running: */
    uint32_t world_size;
    double elapsed;
    /* If it was promoted before its rung was decided, and may yet be displaced: */
    uint32_t rungs_ahead;
    double last_metric; /* The lower is the better. */
};

struct rf_situation {
    enum rf_strategy strategy;
    const struct rf_capacity *capacity;
    const struct rf_timing *timing;
    uint32_t rung_candidates;         /* for even_share: all that entered the rung */
    struct rf_wave_attempt *attempts; /* running and waiting; it may reorder them */
    uint32_t attempt_count;
    bool fills_gaps; /* More work will come as these end, so idle GPUs are lost time. */
};

/* Gives a world size to each waiting attempt that should start now. Others may be worth waiting
 * with, although GPUs are free. False if memory is out. */
bool rf_waves_decide(const struct rf_situation *situation);

/* even_share's world size for a candidate that may take `sizes`. */
uint32_t rf_even_share(const struct rf_capacity *capacity, uint32_t rung_candidates,
                       uint32_t sizes);
