/* The monitor keeps its times on CLOCK_BOOTTIME, as /proc does. Its records have Unix times. */
#pragma once

#include "lib/base/clock.h"

static inline double rf_boot_time(void)
{
    return rf_seconds_on(CLOCK_BOOTTIME);
}

static inline double rf_wall_time(double boot_time)
{
    return boot_time + rf_now() - rf_boot_time();
}
