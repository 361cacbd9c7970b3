/* The two clocks that rankfit reads, each in seconds. */
#pragma once

#include <time.h>

static inline double rf_seconds_on(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The wall clock is for times that are compared between machines. */
static inline double rf_now(void)
{
    return rf_seconds_on(CLOCK_REALTIME);
}

/* This one is for durations. The wall clock may jump, and goes on while the machine sleeps. */
static inline double rf_steady_seconds(void)
{
    return rf_seconds_on(CLOCK_MONOTONIC);
}
