/* All float8 work comes down to four operations: encode, decode, choose a scale, and sync. These
 * are their arguments, as structs that serve the CPU's loops and the CUDA kernels alike. Every
 * pointer in them is to the memory of the device that runs the operation. */
#ifndef RANKFIT_FLOAT8_ARGS_H
#define RANKFIT_FLOAT8_ARGS_H

#include "tracker.h"

enum {
    /* A kernel's arguments hold 4 KiB at most. */
    TRACKERS_PER_LAUNCH = 256,
    TENSORS_PER_LAUNCH = 64
};

/* One pass over values, which measures them, encodes them, or both. */
struct encode_args {
    const void *values;
    size_t count;
    rankfit_dtype dtype;
    rankfit_dtype format;
    uint8_t *codes; /* NULL to measure only; then `scale` and `format` are not read */
    const float *scale;
    amax_bits *amax;         /* is raised to that of the values; may be NULL */
    const amax_bits *unless; /* if given, the pass does nothing unless this is NO_AMAX */
};

struct decode_args {
    const uint8_t *codes;
    void *values;
    size_t count;
    rankfit_dtype dtype;
    rankfit_dtype format;
    const float *scale;
};

enum sync_action {
    SYNC_OFFER,          /* fills `offers` */
    SYNC_END_STEP,       /* with `offers` */
    SYNC_END_STEP_ALONE, /* with the tracker's own */
};

struct sync_args {
    enum sync_action action;
    size_t count;
    struct offer *offers;
    struct tracker *trackers[TRACKERS_PER_LAUNCH];
};

/* Writes choose_scale(), or without a tracker 0, which is where an amax starts. */
struct scale_args {
    struct tracker *tracker;
    rankfit_dtype dtype;
    float *result;
};

ELEMENT_FUNCTION bool is_skipped(const struct encode_args *args)
{
    return args->unless && *args->unless != NO_AMAX;
}

ELEMENT_FUNCTION void run_sync_action(enum sync_action action, struct tracker *tracker,
                                      struct offer *offers, size_t index)
{
    if (action == SYNC_OFFER)
        offers[index] = make_offer(tracker);
    else
        end_step(tracker, action == SYNC_END_STEP ? offers[index] : make_offer(tracker));
}

ELEMENT_FUNCTION void write_scale(const struct scale_args *args)
{
    *args->result = args->tracker ? choose_scale(args->tracker, args->dtype) : 0.0F;
}

#endif
