/* This file advances a transfer round by round. Unlike MPI's blocking calls, its requests can be
 * polled, and so can time out. The rounds of reductions are in reduce.c. */
#include <string.h>

#include "communicator.h"
#include "dtype.h"

/* Pieces keep counts within MPI's int, and show the waiter that a long transfer is moving. */
enum {
    PIECE_BYTES = 2 << 20,
    MOST_NATIVE_SHARD_BYTES = 32 << 10,
    EAGER_BYTES = 3968,
    PIECES_AHEAD = 16,
};

/* Only a broadcast's last piece can be in fragments. */
_Static_assert(PIECES_AHEAD - 1 + MOST_FRAGMENTS <= REQUESTS_PER_RANK,
               "a round has too few requests");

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

/* Within a node, Open MPI sends up to 4 KiB at once, with its header. More needs a handshake and a
 * system call, which take longer than a few fragments do. The program's own messages stay whole, so
 * that a receiver notices any other length. */
static size_t fragment_bytes(const struct communicator *comm, size_t bytes)
{
    bool is_split = is_small_group(comm) && comm->tag != CALL_POINT_TO_POINT &&
                    bytes <= (size_t)MOST_FRAGMENTS * EAGER_BYTES;

    return is_split ? EAGER_BYTES : bytes;
}

void post_send(struct communicator *comm, const void *data, size_t bytes, int to)
{
    size_t most = fragment_bytes(comm, bytes);

    for (size_t at = 0; at < bytes; at += most) {
        comm->expected_bytes[comm->posted] = A_SEND;
        posted(comm, MPI_Isend((const char *)data + at, (int)smaller(most, bytes - at), MPI_BYTE,
                               to, comm->tag, comm->handle, &comm->requests[comm->posted]));
    }
}

void post_receive(struct communicator *comm, void *data, size_t bytes, int from)
{
    size_t most = fragment_bytes(comm, bytes);

    for (size_t at = 0; at < bytes; at += most) {
        int length = (int)smaller(most, bytes - at);

        comm->expected_bytes[comm->posted] = length;
        posted(comm, MPI_Irecv((char *)data + at, length, MPI_BYTE, from, comm->tag, comm->handle,
                               &comm->requests[comm->posted]));
    }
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

    if (!is_small_group(comm) && shard_bytes <= MOST_NATIVE_SHARD_BYTES) {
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

static void post_broadcast(struct communicator *comm, char *data, size_t bytes, int root)
{
    if (!is_small_group(comm))
        posted(comm,
               MPI_Ibcast(data, (int)bytes, MPI_BYTE, root, comm->handle, next_request(comm)));
    else if (comm->rank != root)
        post_receive(comm, data, bytes, root);
    else
        for (int step = 1; step < comm->size; step++)
            post_send(comm, data, bytes, (root + step) % comm->size);
}

/* A root that sends directly offers many pieces at once. Its peers then fetch one after the other,
 * and need not wait for the root, which may have yielded its CPU meanwhile. */
static enum round next_broadcast_round(struct communicator *comm, struct transfer *transfer)
{
    const struct call *call = &transfer->call;
    size_t total = call->output_count * dtype_size(call->dtype);
    int pieces = is_small_group(comm) && comm->rank == call->root ? PIECES_AHEAD : 1;

    if (transfer->position >= total)
        return ROUND_NONE_LEFT;
    for (; pieces > 0 && transfer->position < total; pieces--) {
        post_broadcast(comm, (char *)call->output + transfer->position,
                       piece_at(transfer->position, total), call->root);
        transfer->position += PIECE_BYTES;
    }
    return ROUND_POSTED;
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
    post_all_gather(comm, input, output, input_bytes, sent);
    return ROUND_POSTED;
}

static enum round next_round(struct communicator *comm, struct transfer *transfer)
{
    comm->posted = 0;
    comm->completed = 0;
    comm->tag = (int)transfer->call.kind;
    switch (transfer->call.kind) {
    case CALL_ALL_REDUCE:
    case CALL_REDUCE_SCATTER:
        return next_reduction_round(comm, transfer);
    case CALL_BROADCAST:
        return next_broadcast_round(comm, transfer);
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

    if (!lifecycle_running()) {
        failure_describe(failure, RANKFIT_ERROR_BACKEND,
                         "the program has finalized MPI; call MPI_Finalize after rankfit_finalize");
        return TRANSFER_FAILED;
    }
    if (!transfer->started)
        lifecycle_count_unfinished(1);
    /* With two turns, a transfer of one round ends in its first poll if the peers are ready. */
    for (int turn = 0; turn < 2; turn++) {
        enum round round;

        if (test_round(comm, failure) != RANKFIT_OK)
            return TRANSFER_FAILED;
        if (comm->completed < comm->posted)
            return turn || comm->completed > completed_before ? TRANSFER_MOVED : TRANSFER_WAITING;
        round = next_round(comm, transfer);
        transfer->started = true;
        if (round == ROUND_OUT_OF_MEMORY) {
            failure_describe(failure, RANKFIT_ERROR_MEMORY, "out of memory");
            return TRANSFER_FAILED;
        }
        if (mpi_status(comm->error, failure) != RANKFIT_OK)
            return TRANSFER_FAILED;
        if (round == ROUND_NONE_LEFT) {
            lifecycle_count_unfinished(-1);
            return TRANSFER_DONE;
        }
    }
    return TRANSFER_MOVED;
}

/* Only a receive that has met no message can be withdrawn. */
void abandon_round(struct communicator *comm)
{
    for (int i = comm->completed; i < comm->posted && lifecycle_running(); i++)
        if (comm->expected_bytes[i] >= 0 && comm->requests[i] != MPI_REQUEST_NULL)
            MPI_Cancel(&comm->requests[i]);
}
