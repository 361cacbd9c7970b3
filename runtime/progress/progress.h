/* What the rest of the library tells the account of the training's time. */
#ifndef RANKFIT_PROGRESS_INTERNAL_H
#define RANKFIT_PROGRESS_INTERNAL_H

#include <stdbool.h>

#include "clock.h"

/* Whether the calling thread's waits in collectives are recorded. */
bool progress_follows_thread(void);

/* The calling thread has just waited this long in a collective. It does no I/O. */
void progress_waited_in_collective(nanoseconds duration);

#endif
