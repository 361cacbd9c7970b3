/* This is a group as the MPI backend sees it. It runs one transfer at a time, as a series of
 * rounds. A round posts non-blocking requests, and the next begins when all of them are
 * complete. */
#ifndef RANKFIT_MPI_COMMUNICATOR_H
#define RANKFIT_MPI_COMMUNICATOR_H

#include "lifecycle.h"

struct communicator {
    MPI_Comm handle; /* MPI_COMM_NULL in a group of one */
    int rank;
    int size;
    bool aborted;

    /* The current round. */
    MPI_Request *requests;
    int *expected_bytes; /* of each receive; negative for other requests */
    int posted;
    int completed;
    int error; /* the first that MPI has returned */
    int tag;   /* the kind of call, so that one kind never takes another's message */

    const void **parts; /* one pointer for each rank, for reductions */
    char *scratch;
    size_t scratch_bytes;
};

enum {
    MOST_FRAGMENTS = 5, /* of one message */
    /* A round holds at most two sends and two receives for each rank. */
    REQUESTS_PER_RANK = 4 * MOST_FRAGMENTS,
};

/* A non-blocking collective of MPI's builds a schedule at each call, which takes longer than a
 * small message. It pays only where its trees save messages, so in a small group the ranks send to
 * each other directly. */
static inline bool is_small_group(const struct communicator *comm)
{
    return comm->size <= 4;
}

/* These add to the round, and skip empty messages. An error is kept in the communicator. */
void post_send(struct communicator *comm, const void *data, size_t bytes, int to);
void post_receive(struct communicator *comm, void *data, size_t bytes, int from);

/* These add one of MPI's own collectives, as in posted(comm, MPI_Ibcast(..., next_request(comm))).
 */
MPI_Request *next_request(struct communicator *comm);
void posted(struct communicator *comm, int code);

enum round {
    ROUND_POSTED,
    ROUND_NONE_LEFT,
    ROUND_OUT_OF_MEMORY
};

/* Takes in the results of a reduction's previous round, and posts its next. */
enum round next_reduction_round(struct communicator *comm, struct transfer *transfer);

enum transfer_state advance_transfer(struct communicator *comm, struct transfer *transfer,
                                     struct failure *failure);
void abandon_round(struct communicator *comm);

static inline size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

#endif
