/* A tracker holds a scaling's history of amax values, and these functions are the rules that change
 * it. It lives where its tensors do, so on a GPU kernels run these functions, and the host never
 * waits to learn a scale. */
#ifndef RANKFIT_FLOAT8_TRACKER_H
#define RANKFIT_FLOAT8_TRACKER_H

#include "element.h"

/* What a cast's scale comes from. An all-gather takes the maximum of each over the ranks. */
struct scale_source {
    amax_bits basis;    /* scale_fn of the history: finite, or NO_AMAX */
    amax_bits measured; /* of the tensor being cast, if it was measured first; else NO_AMAX */
};

/* The history follows it in memory: a ring of `history_len` entries, NO_AMAX where unused. */
struct tracker {
    uint64_t nonfinite;
    struct scale_source source;
    amax_bits pending; /* the largest since the last sync */
    int32_t oldest;    /* the entry that the next replaces */

    /* These never change. Dynamic scaling has a history of one. */
    int32_t history_len;
    int32_t margin;
    rankfit_dtype format;
    bool most_recent;
    bool dynamic;
};

/* What a rank contributes to a sync, which takes the maximum of each member. With the last two,
 * ranks whose histories differ still come out with one scale. */
struct offer {
    amax_bits pending;
    amax_bits basis;
    amax_bits staying; /* what of the history still counts after another entry */
};

ELEMENT_FUNCTION amax_bits *history_of(struct tracker *tracker)
{
    return (amax_bits *)(tracker + 1);
}

ELEMENT_FUNCTION bool is_finite_amax(amax_bits amax)
{
    return amax >= 0 && amax < (amax_bits)FLOAT_INFINITY_BITS;
}

ELEMENT_FUNCTION float scale_for(const struct tracker *tracker, amax_bits amax, rankfit_dtype dtype)
{
    const double least_scale = 0x1p-126; /* a subnormal one is 0 where those are flushed */
    double divisor = float_of_bits(amax);
    double scale;

    if (amax == NO_AMAX)
        return 1.0F;
    scale = float_of_bits(limits_of(tracker->format).largest) / (divisor > 1e-12 ? divisor : 1e-12);
    if (dtype == RANKFIT_FLOAT16 && scale > 65504)
        scale = 65504;
    scale /= (double)(1ULL << tracker->margin);
    return (float)(scale > least_scale ? scale : least_scale);
}

ELEMENT_FUNCTION struct offer make_offer(struct tracker *tracker)
{
    struct offer offer = {tracker->pending, tracker->source.basis, NO_AMAX};

    for (int32_t i = 0; i < tracker->history_len && !tracker->most_recent; i++)
        if (i != tracker->oldest)
            offer.staying = larger_bits(offer.staying, history_of(tracker)[i]);
    return offer;
}

/* Enters `amax` into the history, or counts it. */
ELEMENT_FUNCTION void record_amax(struct tracker *tracker, amax_bits amax, amax_bits staying)
{
    if (is_finite_amax(amax)) {
        history_of(tracker)[tracker->oldest] = amax;
        tracker->oldest = (tracker->oldest + 1) % tracker->history_len;
        tracker->source.basis = larger_bits(amax, staying);
    } else if (amax != NO_AMAX) {
        tracker->nonfinite++;
    }
}

ELEMENT_FUNCTION void end_step(struct tracker *tracker, struct offer agreed)
{
    tracker->source.basis = agreed.basis;
    tracker->pending = NO_AMAX;
    record_amax(tracker, agreed.pending, agreed.staying);
}

/* The scale of the cast that follows. It uses up the measurement. */
ELEMENT_FUNCTION float choose_scale(struct tracker *tracker, rankfit_dtype dtype)
{
    amax_bits measured = tracker->source.measured;

    tracker->source.measured = NO_AMAX;
    if (tracker->dynamic)
        record_amax(tracker, measured, NO_AMAX);
    else if (tracker->source.basis == NO_AMAX && is_finite_amax(measured))
        return scale_for(tracker, measured, dtype);
    return scale_for(tracker, tracker->source.basis, dtype);
}

#endif
