/* This is a group as the NCCL backend sees it. The communicator is non-blocking, so that every wait
 * can have a deadline, and a CUDA event behind each transfer shows when that has ended. */
#ifndef RANKFIT_NCCL_COMMUNICATOR_H
#define RANKFIT_NCCL_COMMUNICATOR_H

#include <nccl.h>
#include <stdatomic.h>

#include "device.h"

/* What a world's communicator has in common with all that were split from it. */
struct family {
    bool orders_launches; /* NCCL does, across communicators */
    /* An abort of one ends the kernels of all, and ncclCommGetAsyncError() does not show that. */
    bool shares_abort_flag;
    atomic_bool aborted;
};

struct communicator {
    struct family *family; /* in the world's communicator, which is closed last */
    struct family own_family;
    ncclComm_t handle; /* NULL in a group of one, and after an abort */
    ncclComm_t child;  /* of a split under way; NCCL writes it from a thread of its own */
    int device;
    atomic_bool aborting; /* meanwhile the two communicators are that thread's */
    void *barrier_word;   /* device memory */

    size_t newest_turn; /* see transfer.c */

    cudaEvent_t *events; /* a ring: the first `events_in_use` from `first_event` are recorded */
    size_t event_count;
    size_t first_event;
    size_t events_in_use;
};

/* Gives an error with NCCL's words for `result`, or OK, also for ncclInProgress. */
rankfit_status nccl_status(ncclResult_t result, ncclComm_t handle, struct failure *failure);

/* The same for the communicator's state. While it is busy, no other call on it is allowed. */
rankfit_status poll_handle(ncclComm_t handle, bool *busy, struct failure *failure);

/* No later transfer is ordered behind those of `comm`, whose events may be destroyed. */
void forget_transfers(const struct communicator *comm);

enum transfer_state advance_transfer(struct communicator *comm, struct transfer *transfer,
                                     struct failure *failure);

#endif
