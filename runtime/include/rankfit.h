/*
 * librankfit gives data-parallel training its groups, collectives and keyed batch broadcast, on
 * NCCL or MPI. Every rank calls rankfit_init(), works on the group that it gets or on subgroups of
 * it, and ends with rankfit_finalize(). These rules hold for all headers that this one includes.
 *
 * Errors   A function that can fail returns a status, and rankfit_last_error() has the cause. The
 *          library never prints or exits. An ARGUMENT or NOT_MEMBER error has sent nothing and
 *          leaves the group usable. TIMEOUT, MISMATCH and BACKEND mark the group failed: all that
 *          is pending on it ends, and later calls give GROUP_FAILED. Destroying it still returns.
 * Pointers Arguments stay the caller's, and are not used after the call unless its comment says so.
 *          A handle that a call makes is the caller's, until the function named to free it gets it.
 *          A const pointer that is returned stays the library's. After an error, an output is
 *          undefined unless its comment says more, and there is nothing new to free.
 * Memory   Tensors are in the backend's memory: the rank's GPU on NCCL, the host on MPI. They stay
 *          the caller's. After a failed operation the output is undefined. MPI cannot withdraw an
 *          operation, so on MPI keep its buffers allocated for as long as the process communicates.
 * Ranks    A root or a peer is a rank of the group in the call.
 * Threads  Several threads may call at once, each on groups of its own. NCCL also needs ranks that
 *          share several groups to start their calls on them in one order. A call may make the
 *          rank's GPU the thread's current device. A forked child can use no group.
 */
#ifndef RANKFIT_H
#define RANKFIT_H

#include "rankfit_candidate.h"
#include "rankfit_collectives.h"
#include "rankfit_float8.h"
#include "rankfit_progress.h"
#include "rankfit_training.h"

#endif
