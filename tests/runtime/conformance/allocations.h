/* Counts the calls that librankfit and its backends make to the host's allocator. */
#ifndef RANKFIT_TESTS_ALLOCATIONS_H
#define RANKFIT_TESTS_ALLOCATIONS_H

#include <stdbool.h>

/* False under a sanitizer that has taken the allocator's place itself. */
bool allocations_are_counted(void);

/* Counts on the calling thread between these two. */
void allocations_start(void);
int allocations_stop(void);

#endif
