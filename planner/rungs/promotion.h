/* Who goes on to the next rung of successive halving: the candidates are ranked by their metric,
 * and a fraction of them is promoted, but no fewer than a minimum. */
#pragma once

#include "lib/base/text.h"

/* The fraction is kept as it was written: in floating point, 25 x 0.28 is above 7. */
struct rf_promotion {
    uint32_t numerator;
    uint32_t denominator;
    uint32_t minimum;
};

/* Takes 0.25, 2.5e-1, 25% or 1/4, above 0 and up to 1. */
bool rf_promotion_set_fraction(struct rf_promotion *promotion, struct rf_span text);
uint32_t rf_promoted_count(const struct rf_promotion *promotion, uint32_t eligible);

struct rf_score {
    uint32_t candidate;
    double metric; /* finite */
};

/* Best first; of equals, the earlier candidate. */
void rf_scores_sort(struct rf_score *scores, uint32_t count, bool maximise);
