/* MPI can be initialised and finalized only once in a process, and the program may do that itself.
 * If it has not, this module starts MPI under a deadline, and finalizes it when the process
 * exits. */
#ifndef RANKFIT_MPI_LIFECYCLE_H
#define RANKFIT_MPI_LIFECYCLE_H

#include <mpi.h>

#include "backend.h"

/* Whether the program has started MPI, or a launcher is ready for it. */
bool lifecycle_available(void);

/* Starts MPI unless it runs. If started here, it ends when the process exits with status 0. */
rankfit_status lifecycle_start(nanoseconds timeout, struct failure *failure);

/* False once the program has finalized MPI. */
bool lifecycle_running(void);

/* Whether threads of ours may call MPI while the program's do. */
bool lifecycle_allows_threads(void);

/* Counts operations that MPI has not finished. While there are any, it must not be finalized. */
void lifecycle_count_unfinished(int change);
bool lifecycle_quiet(void);

/* Gives BACKEND with MPI's words for `code`, or OK. */
rankfit_status mpi_status(int code, struct failure *failure);

#endif
