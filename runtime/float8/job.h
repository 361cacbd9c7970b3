/* The work that the CPU or a GPU is given. Every pointer in a job is to that processor's memory. */
#ifndef RANKFIT_FLOAT8_JOB_H
#define RANKFIT_FLOAT8_JOB_H

#include "tracker.h"

enum {
    /* A job is a kernel's argument, and those hold 4 KiB. */
    TRACKERS_PER_JOB = 256
};

/* One pass over values, which measures them, encodes them, or both. */
struct encode_job {
    const void *values;
    size_t count;
    rankfit_dtype dtype;
    rankfit_dtype format;
    uint8_t *codes; /* NULL to measure only; then `scale` and `format` are not read */
    const float *scale;
    amax_bits *amax;         /* is raised to that of the values; may be NULL */
    const amax_bits *unless; /* if given, the job does nothing unless this is NO_AMAX */
};

struct decode_job {
    const uint8_t *codes;
    void *values;
    size_t count;
    rankfit_dtype dtype;
    rankfit_dtype format;
    const float *scale;
};

enum tracker_task {
    TASK_OFFER,          /* fills `offers` */
    TASK_END_STEP,       /* with `offers` */
    TASK_END_STEP_ALONE, /* with the tracker's own */
};

struct sync_job {
    enum tracker_task task;
    size_t count;
    struct offer *offers;
    struct tracker *trackers[TRACKERS_PER_JOB];
};

/* Writes choose_scale(), or without a tracker 0, which is where an amax starts. */
struct scale_job {
    struct tracker *tracker;
    rankfit_dtype dtype;
    float *result;
};

ELEMENT_FUNCTION bool is_skipped(const struct encode_job *job)
{
    return job->unless && *job->unless != NO_AMAX;
}

ELEMENT_FUNCTION void run_tracker_task(enum tracker_task task, struct tracker *tracker,
                                       struct offer *offers, size_t index)
{
    if (task == TASK_OFFER)
        offers[index] = make_offer(tracker);
    else
        end_step(tracker, task == TASK_END_STEP ? offers[index] : make_offer(tracker));
}

ELEMENT_FUNCTION void run_scale_job(const struct scale_job *job)
{
    *job->result = job->tracker ? choose_scale(job->tracker, job->dtype) : 0.0F;
}

#endif
