/* Time, and how to wait for something that can only be polled. */
#ifndef RANKFIT_CLOCK_H
#define RANKFIT_CLOCK_H

#include <stdint.h>

typedef int64_t nanoseconds;

#define MICROSECOND ((nanoseconds)1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

nanoseconds clock_now(void);
void sleep_for(nanoseconds duration);

/* The pause between two polls, after `idle` without progress: none, a yield, then a sleep. */
void back_off(nanoseconds idle);

/* The same for a thread that nobody waits for: it always sleeps. */
void back_off_sleeping(nanoseconds idle);

static inline double in_seconds(nanoseconds duration)
{
    return (double)duration / (double)SECOND;
}

#endif
