/* The cost model, which predicts how long an attempt takes at a world size W. Its terms are fitted
 * to the attempts so far, pooled over the candidates, each of which has a factor of its own:
 *
 *     start-up + work x (divided / W + undivided + per_doubling x log2 W)
 *
 * A world that cannot start warm pays for its imports on top of that. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum rf_timing_term {
    RF_TERM_DIVIDED,
    RF_TERM_START_UP,
    RF_TERM_UNDIVIDED,
    RF_TERM_PER_DOUBLING,
    RF_TERM_COUNT
};

struct rf_timing {
    double terms[RF_TERM_COUNT];
    bool measured; /* Until then, scaling is perfect and time counts in work on one GPU. */
    double cold;   /* The seconds of those imports, which are measured and not fitted. */
};

struct rf_observation {
    uint32_t candidate; /* The runs of one stand together. */
    uint32_t world_size;
    double work; /* epochs or steps */
    double seconds;
    double cold_seconds; /* Of those, a warm start would have saved so many. */
};

/* What the runs cannot tell apart is read hopefully, as growing a candidate will then tell. */
struct rf_timing rf_timing_fit(const struct rf_observation *observations, size_t count);
double rf_timing_predict(const struct rf_timing *timing, uint32_t world_size, double work);
