#include "fast_clock.h"

#include <time.h>

#define BOOT INT64_C(1700000000)

int64_t milliseconds_since_boot;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): those are reserved. */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
    time->tv_sec = milliseconds_since_boot / 1000 + (clock == CLOCK_REALTIME ? BOOT : 0);
    time->tv_nsec = milliseconds_since_boot % 1000 * 1000000;
    return 0;
}
