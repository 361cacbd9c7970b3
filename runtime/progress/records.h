/* This process's file of progress records, in the format of docs/progress.md. Not thread-safe. */
#ifndef RANKFIT_RECORDS_H
#define RANKFIT_RECORDS_H

#include <stdbool.h>

#include "clock.h"

enum {
    NOT_MEASURED = -1
};

struct interval {
    uint64_t epoch;
    nanoseconds length;
    nanoseconds data;
    nanoseconds compute;
    nanoseconds collectives; /* or NOT_MEASURED */
    int64_t samples;         /* or NOT_MEASURED */
    uint64_t steps;
};

/* False if no records are wanted. None of these changes errno or the thread's error. */
bool records_start(void);

void records_first_batch(void);

/* The interval ends now. After false, it is not in the file. */
bool records_interval(const struct interval *interval);

#endif
