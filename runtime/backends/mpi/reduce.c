/*
 * This file has the rounds of all-reduce and reduce-scatter. MPI's non-blocking calls are 2 to 3
 * times slower than its blocking ones and allocate as much as they reduce, so they serve only for
 * small tensors in large groups. Otherwise each rank collects its share of a piece from the others,
 * reduces it in cache, and hands it back. A small all-reduce in a small group saves that second
 * trip: every rank collects all of the tensor, and reduces it in the same order.
 */
#include <stdlib.h>
#include <string.h>

#include "combine.h"
#include "communicator.h"
#include "dtype.h"

enum {
    CACHE_LINE = 64,
    NATIVE_BYTES_PER_RANK = 16 << 10,
    MOST_NATIVE_BYTES = 1 << 20,
    MOST_EXCHANGED_BYTES = 64 << 10, /* that one rank receives */
    SHARE_BYTES = 256 << 10,
    MOST_SCRATCH_BYTES = 4 << 20,
};

static bool reserve_scratch(struct communicator *comm, size_t bytes)
{
    if (bytes <= comm->scratch_bytes)
        return true;
    free(comm->scratch);
    comm->scratch = aligned_alloc(CACHE_LINE, (bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE);
    comm->scratch_bytes = comm->scratch ? bytes : 0;
    return comm->scratch != NULL;
}

/* There is room for the longest share, as Open MPI 4.1 writes all of a message that is too long. */
static bool reserve_for_peers(struct communicator *comm, size_t bytes_each)
{
    return reserve_scratch(comm, bytes_each * (comm->size - 1) + SHARE_BYTES);
}

/* MPI has no 16-bit floats, and Open MPI 4.1's vectorised sum of bytes saturates. MPICH compares in
 * another order on each rank, so they can disagree on the least of 0 and -0, or of a NaN. */
static MPI_Datatype native_type(const struct call *call)
{
    bool compares = call->op == RANKFIT_MIN || call->op == RANKFIT_MAX;

    switch (call->dtype) {
    case RANKFIT_FLOAT64:
        return compares ? MPI_DATATYPE_NULL : MPI_DOUBLE;
    case RANKFIT_FLOAT32:
        return compares ? MPI_DATATYPE_NULL : MPI_FLOAT;
    case RANKFIT_INT64:
        return MPI_INT64_T;
    case RANKFIT_INT32:
        return MPI_INT32_T;
    default:
        return MPI_DATATYPE_NULL;
    }
}

/* The limit grows with the group, as tiny shares for many ranks would lose to MPI's trees. */
static bool is_native(const struct communicator *comm, const struct call *call)
{
    size_t most = smaller((size_t)comm->size * NATIVE_BYTES_PER_RANK, MOST_NATIVE_BYTES);

    return !is_small_group(comm) && call->input_count * dtype_size(call->dtype) <= most &&
           native_type(call) != MPI_DATATYPE_NULL;
}

static enum round next_native_round(struct communicator *comm, const struct transfer *transfer)
{
    const struct call *call = &transfer->call;
    MPI_Datatype type = native_type(call);
    MPI_Op op = call->op == RANKFIT_MIN ? MPI_MIN : call->op == RANKFIT_MAX ? MPI_MAX : MPI_SUM;
    int count = (int)call->output_count;

    if (transfer->started) {
        comm->parts[0] = comm->scratch;
        combine(call->output, comm->parts, 1, count, call->dtype, call->op, comm->size);
        return ROUND_NONE_LEFT;
    }
    if (!reserve_scratch(comm, count * dtype_size(call->dtype)))
        return ROUND_OUT_OF_MEMORY;
    if (call->kind == CALL_ALL_REDUCE)
        posted(comm, MPI_Iallreduce(call->input, comm->scratch, count, type, op, comm->handle,
                                    next_request(comm)));
    else
        posted(comm, MPI_Ireduce_scatter_block(call->input, comm->scratch, count, type, op,
                                               comm->handle, next_request(comm)));
    return ROUND_POSTED;
}

static bool is_exchanged(const struct communicator *comm, const struct call *call)
{
    return call->kind == CALL_ALL_REDUCE && is_small_group(comm) &&
           call->input_count * dtype_size(call->dtype) * (comm->size - 1) <= MOST_EXCHANGED_BYTES;
}

static enum round next_exchange_round(struct communicator *comm, struct transfer *transfer)
{
    const struct call *call = &transfer->call;
    size_t bytes = call->input_count * dtype_size(call->dtype);

    if (transfer->started) {
        combine(call->output, comm->parts, comm->size, call->input_count, call->dtype, call->op,
                comm->size);
        return ROUND_NONE_LEFT;
    }
    if (!reserve_for_peers(comm, bytes))
        return ROUND_OUT_OF_MEMORY;
    comm->parts[comm->rank] = call->input;
    for (int step = 1; step < comm->size; step++)
        post_send(comm, call->input, bytes, (comm->rank + step) % comm->size);
    for (int step = 1; step < comm->size; step++) {
        int from = (comm->rank + comm->size - step) % comm->size;
        char *part = comm->scratch + (step - 1) * bytes;

        comm->parts[from] = part;
        post_receive(comm, part, bytes, from);
    }
    return ROUND_POSTED;
}

/* What one rank reduces in one round, in bytes from the start of each buffer. */
struct share {
    size_t input_offset;
    size_t output_offset;
    size_t bytes;
};

/* The output is cut into a span for each rank, as a reduce-scatter's input is. */
static size_t span_bytes(const struct communicator *comm, const struct call *call)
{
    return (call->input_count + comm->size - 1) / comm->size * dtype_size(call->dtype);
}

static size_t share_limit(const struct communicator *comm, const struct call *call)
{
    size_t limit =
        smaller(SHARE_BYTES, MOST_SCRATCH_BYTES / (size_t)comm->size / CACHE_LINE * CACHE_LINE);

    return smaller(limit, span_bytes(comm, call));
}

static struct share share_of(const struct communicator *comm, const struct call *call,
                             size_t position, int rank)
{
    size_t total = call->input_count * dtype_size(call->dtype);
    size_t span = span_bytes(comm, call);
    size_t start = smaller(rank * span + position, total);
    size_t end = smaller(rank * span + smaller(position + share_limit(comm, call), span), total);

    return (struct share){start, call->kind == CALL_ALL_REDUCE ? start : position, end - start};
}

static char *scratch_for(const struct communicator *comm, const struct call *call, int rank)
{
    return comm->scratch + (rank - (rank > comm->rank)) * share_limit(comm, call);
}

static void collect_shares(struct communicator *comm, const struct call *call, size_t position)
{
    struct share mine = share_of(comm, call, position, comm->rank);

    for (int step = 1; step < comm->size; step++) {
        int from = (comm->rank + comm->size - step) % comm->size;
        int to = (comm->rank + step) % comm->size;
        struct share theirs = share_of(comm, call, position, to);

        post_receive(comm, scratch_for(comm, call, from), mine.bytes, from);
        post_send(comm, (const char *)call->input + theirs.input_offset, theirs.bytes, to);
    }
}

static void reduce_and_hand_back(struct communicator *comm, const struct call *call,
                                 size_t position)
{
    struct share mine = share_of(comm, call, position, comm->rank);
    char *output = call->output;

    for (int rank = 0; rank < comm->size; rank++)
        comm->parts[rank] = rank == comm->rank ? (const char *)call->input + mine.input_offset
                                               : scratch_for(comm, call, rank);
    combine(output + mine.output_offset, comm->parts, comm->size,
            mine.bytes / dtype_size(call->dtype), call->dtype, call->op, comm->size);
    for (int step = 1; step < comm->size && call->kind == CALL_ALL_REDUCE; step++) {
        int from = (comm->rank + comm->size - step) % comm->size;
        struct share theirs = share_of(comm, call, position, from);

        post_receive(comm, output + theirs.output_offset, theirs.bytes, from);
        post_send(comm, output + mine.output_offset, mine.bytes, (comm->rank + step) % comm->size);
    }
}

static enum round next_shared_round(struct communicator *comm, struct transfer *transfer)
{
    const struct call *call = &transfer->call;
    size_t limit = share_limit(comm, call);
    size_t span = span_bytes(comm, call);
    size_t position = transfer->position;

    if (position >= span + limit)
        return ROUND_NONE_LEFT;
    if (!reserve_for_peers(comm, limit))
        return ROUND_OUT_OF_MEMORY;
    /* One round carries both the results of a piece and the shares of the next. */
    if (position > 0)
        reduce_and_hand_back(comm, call, position - limit);
    if (position < span)
        collect_shares(comm, call, position);
    transfer->position += limit;
    return ROUND_POSTED;
}

enum round next_reduction_round(struct communicator *comm, struct transfer *transfer)
{
    if (is_exchanged(comm, &transfer->call))
        return next_exchange_round(comm, transfer);
    if (is_native(comm, &transfer->call))
        return next_native_round(comm, transfer);
    return next_shared_round(comm, transfer);
}
