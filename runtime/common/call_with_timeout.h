/* Some calls of MPI, NCCL and CUDA can block for ever when a peer is gone. This module runs such a
 * call on a thread of its own, so that the caller can give up on it after a timeout. */
#ifndef RANKFIT_CALL_WITH_TIMEOUT_H
#define RANKFIT_CALL_WITH_TIMEOUT_H

#include <stdbool.h>

#include "clock.h"

/* Starts a detached thread that takes none of the program's signals. */
bool start_thread(void *(*function)(void *), void *argument);

/* Returns false if `function` has not returned in time. It may then still use `argument`, which the
 * caller must never free. If no thread can be had, it runs on the caller's. */
bool call_with_timeout(void (*function)(void *), void *argument, nanoseconds timeout);

#endif
