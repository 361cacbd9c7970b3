/* This file advances a transfer round by round. Unlike MPI's blocking calls, its requests can be
 * polled, and so can time out. The rounds of reductions are in reduce.c. */
#include <string.h>

#include "communicator.h"
#include "dtype.h"

/* Pieces keep counts within MPI's int, and show the waiter that a long transfer is moving. */
enum {
    PIECE_BYTES = 2 << 20,
    MOST_NATIVE_SHARD_BYTES = 32 << 10,
    TAG = 0
};

/* What stands for a request that is no receive in `expected_bytes`. */
enum {
    A_SEND = -1,
    A_COLLECTIVE = -2
};

MPI_Request *next_request(struct communicator *comm)
{
    comm->expected_bytes[comm->posted] = A_COLLECTIVE;
    return &comm->requests[comm->posted];
}

void posted(struct communicator *comm, int code)
{
    if (code == MPI_SUCCESS)
        comm->posted++;
    else if (comm->error == MPI_SUCCESS)
        comm->error = code;
}

void post_send(struct communicator *comm, const void *data, size_t bytes, int to)
{
    MPI_Request *request;

    if (bytes == 0)
        return;
    request = next_request(comm);
    comm->expected_bytes[comm->posted] = A_SEND;
    posted(comm, MPI_Isend(data, (int)bytes, MPI_BYTE, to, TAG, comm->handle, request));
}

void post_receive(struct communicator *comm, void *data, size_t bytes, int from)
{
    MPI_Request *request;

    if (bytes == 0)
        return;
    request = next_request(comm);
    comm->expected_bytes[comm->posted] = (int)bytes;
    posted(comm, MPI_Irecv(data, (int)bytes, MPI_BYTE, from, TAG, comm->handle, request));
}

static size_t piece_at(size_t position, size_t total)
{
    return position < total ? smaller(total - position, PIECE_BYTES) : 0;
}

/* Open MPI's non-blocking all-gather sends from the copy that it has just made, which peers must
 * then fetch from this core's cache. Between cores that share none, large shards take 1.6 times as
 * long as in its blocking call. */
static void post_all_gather(struct communicator *comm, const char *input, char *output,
                            size_t shard_bytes, size_t piece_bytes)
{
    char *mine = output + comm->rank * shard_bytes;

    if (shard_bytes <= MOST_NATIVE_SHARD_BYTES) {
        posted(comm, MPI_Iallgather(input == mine ? MPI_IN_PLACE : input, (int)shard_bytes,
                                    MPI_BYTE, output, (int)shard_bytes, MPI_BYTE, comm->handle,
                                    next_request(comm)));
        return;
    }
    /* Sends first: a receive whose message is there copies it at once, while the peers wait. */
    for (int step = 1; step < comm->size; step++)
        post_send(comm, input, piece_bytes, (comm->rank + step) % comm->size);
    for (int step = 1; step < comm->size; step++) {
        int from = (comm->rank + comm->size - step) % comm->size;

        post_receive(comm, output + from * shard_bytes, piece_bytes, from);
    }
    if (input != mine)
        memcpy(mine, input, piece_bytes);
}

static enum round next_movement_round(struct communicator *comm, struct transfer *transfer)
{
    const struct call *call = &transfer->call;
    size_t position = transfer->position;
    size_t input_bytes = call->input_count * dtype_size(call->dtype);
    size_t sent = piece_at(position, input_bytes);
    size_t received = piece_at(position, call->output_count * dtype_size(call->dtype));
    const char *input = sent ? (const char *)call->input + position : NULL;
    char *output = received ? (char *)call->output + position : NULL;

    transfer->position += PIECE_BYTES;
    if (call->kind == CALL_POINT_TO_POINT) {
        post_receive(comm, output, received, call->from);
        post_send(comm, input, sent, call->to);
        return sent || received ? ROUND_POSTED : ROUND_NONE_LEFT;
    }
    if (!input || !output)
        return ROUND_NONE_LEFT;
    if (call->kind == CALL_BROADCAST)
        posted(comm, MPI_Ibcast(output, (int)sent, MPI_BYTE, call->root, comm->handle,
                                next_request(comm)));
    else
        post_all_gather(comm, input, output, input_bytes, sent);
    return ROUND_POSTED;
}

static enum round next_round(struct communicator *comm, struct transfer *transfer)
{
    switch (transfer->call.kind) {
    case CALL_ALL_REDUCE:
    case CALL_REDUCE_SCATTER:
        return next_reduction_round(comm, transfer);
    case CALL_BARRIER:
        if (transfer->started)
            return ROUND_NONE_LEFT;
        posted(comm, MPI_Ibarrier(comm->handle, next_request(comm)));
        return ROUND_POSTED;
    default:
        return next_movement_round(comm, transfer);
    }
}

/* Open MPI 4 reports a failed collective to MPI_COMM_WORLD's error handler, which is the program's
 * and ends the process. So that one steps aside for the moment in which a request completes. */
static int test_collective(MPI_Request *request, int *done)
{
    int code = MPI_Request_get_status(*request, done, MPI_STATUS_IGNORE);
    MPI_Errhandler programs;

    if (code != MPI_SUCCESS || !*done)
        return code;
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &programs);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    code = MPI_Test(request, done, MPI_STATUS_IGNORE);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, programs);
    MPI_Errhandler_free(&programs);
    return code;
}

/* Tests the round's requests in order; MPI advances all of them meanwhile. */
static rankfit_status test_round(struct communicator *comm, struct failure *failure)
{
    while (comm->completed < comm->posted) {
        int expected = comm->expected_bytes[comm->completed];
        int done = 0;
        int received;
        MPI_Status status;
        MPI_Request *request = &comm->requests[comm->completed];
        int code = expected == A_COLLECTIVE ? test_collective(request, &done)
                                            : MPI_Test(request, &done, &status);

        comm->completed += done;
        if (code != MPI_SUCCESS || !done)
            return mpi_status(code, failure);
        if (expected >= 0 && MPI_Get_count(&status, MPI_BYTE, &received) == MPI_SUCCESS &&
            received != expected)
            return fail(failure, RANKFIT_ERROR_MISMATCH,
                        "rank %d sent less than this call expects; RANKFIT_CHECK=1 shows its call",
                        status.MPI_SOURCE);
    }
    return RANKFIT_OK;
}

enum transfer_state advance_transfer(struct communicator *comm, struct transfer *transfer,
                                     struct failure *failure)
{
    int completed_before = comm->completed;
    enum round round;

    if (!lifecycle_running()) {
        failure_describe(failure, RANKFIT_ERROR_BACKEND,
                         "the program has finalized MPI; call MPI_Finalize after rankfit_finalize");
        return TRANSFER_FAILED;
    }
    if (!transfer->started)
        lifecycle_count_unfinished(1);
    if (test_round(comm, failure) != RANKFIT_OK)
        return TRANSFER_FAILED;
    if (comm->completed < comm->posted)
        return comm->completed > completed_before ? TRANSFER_MOVED : TRANSFER_WAITING;
    comm->posted = 0;
    comm->completed = 0;
    round = next_round(comm, transfer);
    transfer->started = true;
    if (round == ROUND_OUT_OF_MEMORY) {
        failure_describe(failure, RANKFIT_ERROR_MEMORY, "out of memory");
        return TRANSFER_FAILED;
    }
    if (mpi_status(comm->error, failure) != RANKFIT_OK)
        return TRANSFER_FAILED;
    if (round == ROUND_POSTED)
        return TRANSFER_MOVED;
    lifecycle_count_unfinished(-1);
    return TRANSFER_DONE;
}

/* Only a receive that has met no message can be withdrawn. */
void abandon_round(struct communicator *comm)
{
    for (int i = comm->completed; i < comm->posted && lifecycle_running(); i++)
        if (comm->expected_bytes[i] >= 0 && comm->requests[i] != MPI_REQUEST_NULL)
            MPI_Cancel(&comm->requests[i]);
}
