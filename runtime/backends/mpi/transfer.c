/* Transfers as rounds of non-blocking requests, which unlike MPI's blocking calls can time out. */
#include <string.h>

#include "dtype.h"
#include "link.h"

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

MPI_Request *next_request(struct link *link)
{
    link->expected_bytes[link->posted] = A_COLLECTIVE;
    return &link->requests[link->posted];
}

void posted(struct link *link, int code)
{
    if (code == MPI_SUCCESS)
        link->posted++;
    else if (link->error == MPI_SUCCESS)
        link->error = code;
}

void post_send(struct link *link, const void *data, size_t bytes, int to)
{
    MPI_Request *request;

    if (bytes == 0)
        return;
    request = next_request(link);
    link->expected_bytes[link->posted] = A_SEND;
    posted(link, MPI_Isend(data, (int)bytes, MPI_BYTE, to, TAG, link->comm, request));
}

void post_receive(struct link *link, void *data, size_t bytes, int from)
{
    MPI_Request *request;

    if (bytes == 0)
        return;
    request = next_request(link);
    link->expected_bytes[link->posted] = (int)bytes;
    posted(link, MPI_Irecv(data, (int)bytes, MPI_BYTE, from, TAG, link->comm, request));
}

static size_t piece_at(size_t position, size_t total)
{
    return position < total ? smaller(total - position, PIECE_BYTES) : 0;
}

/* Open MPI's non-blocking all-gather sends from the copy that it has just made, which peers must
 * then fetch from this core's cache. Between cores that share none, large shards take 1.6 times as
 * long as in its blocking call. */
static void post_all_gather(struct link *link, const char *input, char *output, size_t shard_bytes,
                            size_t piece_bytes)
{
    char *mine = output + link->rank * shard_bytes;

    if (shard_bytes <= MOST_NATIVE_SHARD_BYTES) {
        posted(link,
               MPI_Iallgather(input == mine ? MPI_IN_PLACE : input, (int)shard_bytes, MPI_BYTE,
                              output, (int)shard_bytes, MPI_BYTE, link->comm, next_request(link)));
        return;
    }
    /* Sends first: a receive whose message is there copies it at once, while the peers wait. */
    for (int step = 1; step < link->size; step++)
        post_send(link, input, piece_bytes, (link->rank + step) % link->size);
    for (int step = 1; step < link->size; step++) {
        int from = (link->rank + link->size - step) % link->size;

        post_receive(link, output + from * shard_bytes, piece_bytes, from);
    }
    if (input != mine)
        memcpy(mine, input, piece_bytes);
}

static enum round next_movement_round(struct link *link, struct transfer *transfer)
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
        post_receive(link, output, received, call->from);
        post_send(link, input, sent, call->to);
        return sent || received ? ROUND_POSTED : ROUND_NONE_LEFT;
    }
    if (!input || !output)
        return ROUND_NONE_LEFT;
    if (call->kind == CALL_BROADCAST)
        posted(link,
               MPI_Ibcast(output, (int)sent, MPI_BYTE, call->root, link->comm, next_request(link)));
    else
        post_all_gather(link, input, output, input_bytes, sent);
    return ROUND_POSTED;
}

static enum round next_round(struct link *link, struct transfer *transfer)
{
    switch (transfer->call.kind) {
    case CALL_ALL_REDUCE:
    case CALL_REDUCE_SCATTER:
        return next_reduction_round(link, transfer);
    case CALL_BARRIER:
        if (transfer->started)
            return ROUND_NONE_LEFT;
        posted(link, MPI_Ibarrier(link->comm, next_request(link)));
        return ROUND_POSTED;
    default:
        return next_movement_round(link, transfer);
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
static rankfit_status test_round(struct link *link, struct failure *failure)
{
    while (link->completed < link->posted) {
        int expected = link->expected_bytes[link->completed];
        int done = 0;
        int received;
        MPI_Status status;
        MPI_Request *request = &link->requests[link->completed];
        int code = expected == A_COLLECTIVE ? test_collective(request, &done)
                                            : MPI_Test(request, &done, &status);

        link->completed += done;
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

enum progress advance_transfer(struct link *link, struct transfer *transfer,
                               struct failure *failure)
{
    int completed_before = link->completed;
    enum round round;

    if (!session_running()) {
        failure_describe(failure, RANKFIT_ERROR_BACKEND,
                         "the program has finalized MPI; call MPI_Finalize after rankfit_finalize");
        return PROGRESS_FAILED;
    }
    if (!transfer->started)
        session_count_unfinished(1);
    if (test_round(link, failure) != RANKFIT_OK)
        return PROGRESS_FAILED;
    if (link->completed < link->posted)
        return link->completed > completed_before ? PROGRESS_SOME : PROGRESS_NONE;
    link->posted = 0;
    link->completed = 0;
    round = next_round(link, transfer);
    transfer->started = true;
    if (round == ROUND_OUT_OF_MEMORY) {
        failure_describe(failure, RANKFIT_ERROR_MEMORY, "out of memory");
        return PROGRESS_FAILED;
    }
    if (mpi_status(link->error, failure) != RANKFIT_OK)
        return PROGRESS_FAILED;
    if (round == ROUND_POSTED)
        return PROGRESS_SOME;
    session_count_unfinished(-1);
    return PROGRESS_DONE;
}

/* Only a receive that has met no message can be withdrawn. */
void abandon_round(struct link *link)
{
    for (int i = link->completed; i < link->posted && session_running(); i++)
        if (link->expected_bytes[i] >= 0 && link->requests[i] != MPI_REQUEST_NULL)
            MPI_Cancel(&link->requests[i]);
}
