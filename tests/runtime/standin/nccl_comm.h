/* The NCCL stand-in's communicator. What NCCL does on a thread happens here when it is polled. */
#ifndef RANKFIT_STANDIN_NCCL_COMM_H
#define RANKFIT_STANDIN_NCCL_COMM_H

#include <nccl.h>
#include <stdatomic.h>

#include "wire.h"

enum kind {
    KIND_HELLO,
    KIND_SPLIT,
    KIND_FINALIZE,
    KIND_BROADCAST,
    KIND_ALL_REDUCE,
    KIND_REDUCE_SCATTER,
    KIND_ALL_GATHER,
    KIND_POINT_TO_POINT
};

/* Two ranks swap these before anything that involves both, and so see whether their calls match. */
struct header {
    int kind;
    int dtype;
    int op;
    int root; /* in a hello, the communicator's size */
    size_t sent_bytes;
    size_t received_bytes;
    uint64_t sequence; /* among the two processes' operations on all communicators; 0 if unknown */
    int color;
    int key;
    int process;
    char gpu[STANDIN_GPU_NAME_BYTES];
};

enum state {
    STATE_CONNECTING,
    STATE_GREETING,
    STATE_READY,
    STATE_LAUNCHING,
    STATE_SPLITTING,
    STATE_MAKING_CHILD,
    STATE_FLUSHING,
    STATE_PARTING,
    STATE_FINALIZED,
    STATE_GONE
};

struct ncclComm {
    struct ncclComm *next;
    struct ncclComm *root; /* of the splits that made it */
    atomic_int callers;
    enum state state;
    ncclResult_t error;
    bool blocking;
    int device;
    struct wire wire;
    int processes[MOST_RANKS];
    struct header mine[MOST_RANKS];
    struct header theirs[MOST_RANKS];

    struct operation *launching;
    int polls;
    uint64_t launched;
    uint64_t ended;
    bool kernels_quit;

    uint64_t splits;
    ncclComm_t child;
    ncclComm_t *child_place;
};

/* Holds the lock to the end of the block, and sees a second thread on the same communicator. */
ncclComm_t comm_enter(ncclComm_t comm);
void comm_leave(const ncclComm_t *comm);
#define ENTER_COMM(comm) \
    ncclComm_t entered __attribute__((cleanup(comm_leave), unused)) = comm_enter(comm)

/* A breach unless the communicator may take `call` now. */
void comm_require_ready(ncclComm_t comm, const char *call);

/* What a call that has set work going returns: a blocking communicator waits for it. */
ncclResult_t comm_conclude(ncclComm_t comm);

/* Starts swapping mine[peer] for theirs[peer]. */
void comm_post_header(ncclComm_t comm, int peer);

/* Pumps the wire, keeps a dead peer as the communicator's error, and checks the headers that have
 * come. True when all is through. */
bool comm_pump(ncclComm_t comm);

/* The sequence number of the next operation with this peer's process. */
uint64_t comm_next_sequence(ncclComm_t comm, int peer);

/* Puts the operation that is being launched on its stream, or drops it. */
void operation_launch(ncclComm_t comm);
void operation_drop(ncclComm_t comm);

/* Reduces `count` elements of each part into `output`, as NCCL's kernels round. */
void reduce_parts(char *output, const char *const *parts, int ranks, size_t count,
                  ncclDataType_t dtype, ncclRedOp_t op);

/* A breach for a type that the stand-in lacks. */
size_t element_bytes(ncclDataType_t dtype);

#endif
