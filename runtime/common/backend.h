/* A backend is a shared module that moves tensors between ranks, with NCCL or with MPI. This is the
 * table of functions that it gives the core. No function blocks on a transfer: the core calls
 * advance() again and again, and so can keep a deadline. The table may change with any version, so
 * the core loads only modules of its own. */
#ifndef RANKFIT_BACKEND_H
#define RANKFIT_BACKEND_H

#include "launch.h"

enum {
    NO_COLOR = -1
};

enum call_kind {
    CALL_BARRIER,
    CALL_BROADCAST,
    CALL_ALL_REDUCE,
    CALL_REDUCE_SCATTER,
    CALL_ALL_GATHER,
    CALL_POINT_TO_POINT,
    CALL_FENCE,           /* local: it ends when the stream's earlier work has */
    CALL_BROADCAST_BYTES, /* the core builds these two from broadcasts */
    CALL_BROADCAST_BATCH,
    CALL_NEW_GROUP,
    CALL_ALLOCATE,
    CALL_ORDER_STREAMS,
    CALL_ABORT,
};

/* A call is one operation, with arguments that the core has checked. */
struct call {
    enum call_kind kind;
    rankfit_dtype dtype;
    rankfit_op op;
    int root;
    int to; /* point to point: either may be NO_RANK */
    int from;
    const void *input;
    void *output;
    size_t input_count; /* of the whole buffers, in elements */
    size_t output_count;
    rankfit_stream stream;
    /* On a device, the transfer ends only when the output's first bytes are in this pinned memory
     * too. That saves the host a second wait. */
    void *fetch_to;
    size_t fetch_bytes;
};

/* A transfer is a call on its way. The members after `timed` are the backend's, and start as zero.
 */
struct transfer {
    struct call call;
    bool timed; /* the core wants to know of `earlier_work` */
    /* Not NULL while the stream is still busy with what was queued before a timed transfer. */
    void *earlier_work;
    bool held_up; /* behind a transfer of another group, whose deadline runs instead */
    bool started;
    size_t position;
    void *event;
};

enum transfer_state {
    TRANSFER_WAITING,   /* nothing has happened since the last poll */
    TRANSFER_MOVED,     /* a part is done, so the deadline starts again */
    TRANSFER_ON_STREAM, /* it is queued on the device, so the group's next may start */
    TRANSFER_DONE,
    TRANSFER_FAILED,
};

/* Each backend defines this as its side of a group. */
struct communicator;

struct connection {
    struct communicator *comm;
    int device;
    bool background; /* a thread of the library's may call advance() */
};

/* Says which group a split puts this rank in, as for MPI_Comm_split() and ncclCommSplit(). */
struct placement {
    int color; /* NO_COLOR: in no group */
    int rank;
    int size;
    bool alone; /* the groups are all of one and need no communicator; the same on every rank */
};

/* The core holds its lock for all of these but the memory functions, and close() on a connection
 * that allows a background thread. */
struct backend {
    const char *version;
    const char *name;

    rankfit_status (*connect)(const struct launch *launch, struct connection *connection,
                              struct failure *failure);
    rankfit_status (*split)(struct communicator *parent, const struct placement *placement,
                            nanoseconds timeout, struct communicator **child,
                            struct failure *failure);
    /* Starts or continues a transfer without waiting. */
    enum transfer_state (*advance)(struct communicator *comm, struct transfer *transfer,
                                   struct failure *failure);
    /* Gives up on all transfers; only close() follows. */
    void (*abort)(struct communicator *comm);
    /* With a timeout of 0 it does not wait for peers. Returns false if it waited for them in vain.
     */
    bool (*close)(struct communicator *comm, nanoseconds timeout);
    size_t (*scratch_bytes)(const struct communicator *comm);

    /* NULL where tensors are in host memory. */
    const struct device_memory *memory;
};

struct device_memory {
    /* Pinned memory is the host's, and the device can reach it. */
    rankfit_status (*alloc)(int device, size_t bytes, bool pinned, void **buffer,
                            struct failure *failure);
    void (*free)(int device, bool pinned, void *buffer);
    /* Copies in the stream's order, between any kinds of memory. Only with pageable memory on one
     * side may it wait for the stream. */
    rankfit_status (*copy)(int device, void *to, const void *from, size_t bytes,
                           rankfit_stream stream, struct failure *failure);
    /* Fails unless the device can use the pointer. */
    rankfit_status (*check)(int device, const void *pointer, struct failure *failure);
    rankfit_status (*check_stream)(int device, rankfit_stream stream, struct failure *failure);
    bool (*is_pageable)(int device, const void *pointer);
    /* The stream is for collectives that run beside the program's kernels. */
    rankfit_status (*create_stream)(int device, rankfit_stream *stream, struct failure *failure);
    void (*destroy_stream)(int device, rankfit_stream stream);
    /* What is put on `later` from now on waits for what is on `earlier` now. The host does not. */
    rankfit_status (*follow)(int device, rankfit_stream later, rankfit_stream earlier,
                             struct failure *failure);
};

/* The one symbol that a module exports. */
extern const struct backend rankfit_backend __attribute__((visibility("default")));

#endif
