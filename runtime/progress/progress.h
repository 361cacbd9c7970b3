/* A training tells the library when it waits for a batch and when that is there
 * (rankfit_progress.h), and this module books each moment as data, compute or collectives. Through
 * this header, the engine adds the time that the training thread waits in the library's own
 * collectives. */
#ifndef RANKFIT_PROGRESS_INTERNAL_H
#define RANKFIT_PROGRESS_INTERNAL_H

#include <stdbool.h>

#include "clock.h"

/* Whether the calling thread's waits in collectives are recorded. */
bool progress_follows_thread(void);

/* The calling thread has just waited this long in a collective. It does no I/O. */
void progress_waited_in_collective(nanoseconds duration);

#endif
