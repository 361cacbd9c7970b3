#pragma once

#include <time.h>

static inline double rf_seconds_on(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* By the wall clock, which the machines of a cluster share. */
static inline double rf_now(void)
{
    return rf_seconds_on(CLOCK_REALTIME);
}

/* Not the wall clock, which may jump, and goes on while the machine sleeps. */
static inline double rf_steady_seconds(void)
{
    return rf_seconds_on(CLOCK_MONOTONIC);
}
