/* A whole search played through before it runs. It asks the same scheduler as a real search, with
 * perfect scaling in place of measured times, and gives the waves and the most GPUs in use. */
#pragma once

#include "planner/rungs/promotion.h"
#include "planner/rungs/waves.h"

enum {
    RF_MAX_RUNGS = 64
};

struct rf_algorithm {
    uint32_t rung_count;
    uint32_t targets[RF_MAX_RUNGS]; /* cumulative, ascending */
    struct rf_promotion promotion;
    bool resumes;
    bool is_asynchronous; /* The preview does not play this, as its candidates all take alike. */
};

static inline uint32_t rf_rung_work(const struct rf_algorithm *algorithm, uint32_t rung)
{
    return algorithm->targets[rung] -
           (rung && algorithm->resumes ? algorithm->targets[rung - 1] : 0);
}

/* Runs of one rung and one size that start together. */
struct rf_wave {
    uint32_t rung;
    uint32_t world_size;
    uint32_t count;
    double start; /* like all times here, in units of work on one GPU */
};

struct rf_preview {
    double length;
    uint32_t busiest_gpus;
    uint32_t wave_count;
    struct rf_wave waves[];
};

/* For candidates that run once, in worlds of the capacity's one size, and are stopped when they
 * lose. Each rung has one wave, of as many as get there on average if they come in random order. */
struct rf_preview *rf_preview_of_stopping(const struct rf_algorithm *algorithm,
                                          const struct rf_capacity *capacity, uint32_t contestants,
                                          uint32_t baselines);
/* `candidates` need their `sizes` and `is_baseline`; the first in the list stand in for the
 * winners. For the caller to free; NULL if memory is out. */
struct rf_preview *rf_preview_create(const struct rf_algorithm *algorithm,
                                     enum rf_strategy strategy, const struct rf_capacity *capacity,
                                     const struct rf_wave_attempt *candidates, uint32_t count);
