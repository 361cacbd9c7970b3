/* A deadline for calls that have none, such as MPI_Init: they run on a thread that can be left. */
#ifndef RANKFIT_CALL_WITH_TIMEOUT_H
#define RANKFIT_CALL_WITH_TIMEOUT_H

#include <stdbool.h>

#include "clock.h"

/* Starts a detached thread that takes none of the program's signals. */
bool start_thread(void *(*function)(void *), void *argument);

/* False if `function` has not returned in time. It may then still use `argument`, which the caller
 * must never free. If no thread can be had, it runs on the caller's. */
bool call_with_timeout(void (*function)(void *), void *argument, nanoseconds timeout);

#endif
