/* This module writes the process's file of progress records, in the format of docs/formats.md: a
 * first line about the process, one for its first batch, and one for each interval of training. It
 * is not thread-safe, so its caller holds a lock. */
#ifndef RANKFIT_RECORDS_H
#define RANKFIT_RECORDS_H

#include <stdbool.h>

#include "clock.h"

enum {
    NOT_MEASURED = -1
};

struct interval {
    uint64_t first_epoch, last_epoch;
    nanoseconds data;
    nanoseconds compute;
    nanoseconds collectives; /* or NOT_MEASURED */
    int64_t samples;         /* or NOT_MEASURED */
    uint64_t steps;
};

/* False if no records are wanted. None of these changes errno or the thread's error. */
bool records_start(void);

void records_first_batch(void);

/* The interval has ended at `end`, on clock_now(). Unless it is kept, the next one replaces it.
 * After false, it is not in the file. */
bool records_interval(const struct interval *interval, nanoseconds end, bool is_kept);

#endif
