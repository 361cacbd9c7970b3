/* This is the library's monotonic clock, and the pauses of a loop that polls. MPI requests and CUDA
 * events can only be polled, so a wait backs off: the longer it has lasted, the less CPU it
 * takes. */
#ifndef RANKFIT_CLOCK_H
#define RANKFIT_CLOCK_H

#include <stdint.h>

typedef int64_t nanoseconds;

#define MICROSECOND ((nanoseconds)1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

nanoseconds clock_now(void);
void sleep_for(nanoseconds duration);

/* Pauses between two polls, after `idle` in which nothing has moved. It spins at first, then
 * yields, then sleeps. */
void back_off(nanoseconds idle);

/* The same where a prompt answer is not worth a CPU: it always sleeps. */
void back_off_sleeping(nanoseconds idle);

static inline double in_seconds(nanoseconds duration)
{
    return (double)duration / (double)SECOND;
}

#endif
