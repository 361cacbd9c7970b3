#include "clock.h"

#include <sched.h>
#include <time.h>

/* A sleep lasts at least the kernel's timer slack of 50 us, too long to add to a short wait. */
#define SPIN_FOR (10 * MICROSECOND)
#define YIELD_FOR MILLISECOND
#define LONGEST_SLEEP MILLISECOND

/* Sleeping this share of the wait so far bounds what oversleeping adds to it. */
enum {
    SLEEP_DIVISOR = 16
};

nanoseconds clock_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

void sleep_for(nanoseconds duration)
{
    struct timespec span = {.tv_sec = duration / SECOND, .tv_nsec = duration % SECOND};

    nanosleep(&span, NULL);
}

void back_off(nanoseconds idle)
{
    if (idle >= YIELD_FOR)
        back_off_sleeping(idle);
    else if (idle >= SPIN_FOR)
        sched_yield();
}

void back_off_sleeping(nanoseconds idle)
{
    nanoseconds share = idle / SLEEP_DIVISOR + MICROSECOND;

    sleep_for(share < LONGEST_SLEEP ? share : LONGEST_SLEEP);
}
