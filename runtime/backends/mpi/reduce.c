/*
 * All-reduce and reduce-scatter. Small ones are MPI's own. For large ones its non-blocking calls
 * are 2 to 3 times slower than its blocking ones and allocate as much as they reduce, so there each
 * rank collects its share of a piece from the others, reduces it in cache, and hands it back.
 */
#include <stdlib.h>
#include <string.h>

#include "combine.h"
#include "dtype.h"
#include "link.h"

enum {
    CACHE_LINE = 64,
    NATIVE_BYTES_PER_RANK = 16 << 10,
    MOST_NATIVE_BYTES = 1 << 20,
    SHARE_BYTES = 256 << 10,
    MOST_SCRATCH_BYTES = 4 << 20,
};

static bool reserve_scratch(struct link *link, size_t bytes)
{
    if (bytes <= link->scratch_bytes)
        return true;
    free(link->scratch);
    link->scratch = aligned_alloc(CACHE_LINE, (bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE);
    link->scratch_bytes = link->scratch ? bytes : 0;
    return link->scratch != NULL;
}

/* MPI has no 16-bit floats, and Open MPI 4.1's vectorised sum of bytes saturates. */
static MPI_Datatype native_type(rankfit_dtype dtype)
{
    switch (dtype) {
    case RANKFIT_FLOAT64:
        return MPI_DOUBLE;
    case RANKFIT_FLOAT32:
        return MPI_FLOAT;
    case RANKFIT_INT64:
        return MPI_INT64_T;
    case RANKFIT_INT32:
        return MPI_INT32_T;
    default:
        return MPI_DATATYPE_NULL;
    }
}

/* The limit grows with the group, as tiny shares for many ranks would lose to MPI's trees. */
static bool is_native(const struct link *link, const struct call *call)
{
    size_t most = smaller((size_t)link->size * NATIVE_BYTES_PER_RANK, MOST_NATIVE_BYTES);

    return call->input_count * dtype_size(call->dtype) <= most &&
           native_type(call->dtype) != MPI_DATATYPE_NULL;
}

static enum round next_native_round(struct link *link, const struct transfer *transfer)
{
    const struct call *call = &transfer->call;
    MPI_Datatype type = native_type(call->dtype);
    MPI_Op op = call->op == RANKFIT_MIN ? MPI_MIN : call->op == RANKFIT_MAX ? MPI_MAX : MPI_SUM;
    int count = (int)call->output_count;

    if (transfer->started) {
        link->parts[0] = link->scratch;
        combine(call->output, link->parts, 1, count, call->dtype, call->op, link->size);
        return ROUND_NONE_LEFT;
    }
    if (!reserve_scratch(link, count * dtype_size(call->dtype)))
        return ROUND_OUT_OF_MEMORY;
    if (call->kind == CALL_ALL_REDUCE)
        posted(link, MPI_Iallreduce(call->input, link->scratch, count, type, op, link->comm,
                                    next_request(link)));
    else
        posted(link, MPI_Ireduce_scatter_block(call->input, link->scratch, count, type, op,
                                               link->comm, next_request(link)));
    return ROUND_POSTED;
}

/* What one rank reduces in one round, in bytes from the start of each buffer. */
struct share {
    size_t input_offset;
    size_t output_offset;
    size_t bytes;
};

/* The output is cut into a span for each rank, as a reduce-scatter's input is. */
static size_t span_bytes(const struct link *link, const struct call *call)
{
    return (call->input_count + link->size - 1) / link->size * dtype_size(call->dtype);
}

static size_t share_limit(const struct link *link, const struct call *call)
{
    size_t limit =
        smaller(SHARE_BYTES, MOST_SCRATCH_BYTES / (size_t)link->size / CACHE_LINE * CACHE_LINE);

    return smaller(limit, span_bytes(link, call));
}

static struct share share_of(const struct link *link, const struct call *call, size_t position,
                             int rank)
{
    size_t total = call->input_count * dtype_size(call->dtype);
    size_t span = span_bytes(link, call);
    size_t start = smaller(rank * span + position, total);
    size_t end = smaller(rank * span + smaller(position + share_limit(link, call), span), total);

    return (struct share){start, call->kind == CALL_ALL_REDUCE ? start : position, end - start};
}

static char *scratch_for(const struct link *link, const struct call *call, int rank)
{
    return link->scratch + (rank - (rank > link->rank)) * share_limit(link, call);
}

static void collect_shares(struct link *link, const struct call *call, size_t position)
{
    struct share mine = share_of(link, call, position, link->rank);

    for (int step = 1; step < link->size; step++) {
        int from = (link->rank + link->size - step) % link->size;
        int to = (link->rank + step) % link->size;
        struct share theirs = share_of(link, call, position, to);

        post_receive(link, scratch_for(link, call, from), mine.bytes, from);
        post_send(link, (const char *)call->input + theirs.input_offset, theirs.bytes, to);
    }
}

static void reduce_and_hand_back(struct link *link, const struct call *call, size_t position)
{
    struct share mine = share_of(link, call, position, link->rank);
    char *output = call->output;

    for (int rank = 0; rank < link->size; rank++)
        link->parts[rank] = rank == link->rank ? (const char *)call->input + mine.input_offset
                                               : scratch_for(link, call, rank);
    combine(output + mine.output_offset, link->parts, link->size,
            mine.bytes / dtype_size(call->dtype), call->dtype, call->op, link->size);
    for (int step = 1; step < link->size && call->kind == CALL_ALL_REDUCE; step++) {
        int from = (link->rank + link->size - step) % link->size;
        struct share theirs = share_of(link, call, position, from);

        post_receive(link, output + theirs.output_offset, theirs.bytes, from);
        post_send(link, output + mine.output_offset, mine.bytes, (link->rank + step) % link->size);
    }
}

enum round next_reduction_round(struct link *link, struct transfer *transfer)
{
    const struct call *call = &transfer->call;
    size_t limit = share_limit(link, call);
    size_t span = span_bytes(link, call);
    size_t position = transfer->position;

    if (is_native(link, call))
        return next_native_round(link, transfer);
    if (position >= span + limit)
        return ROUND_NONE_LEFT;
    /* With room for the longest share, as Open MPI 4.1 writes all of a message that is too long. */
    if (!reserve_scratch(link, limit * (link->size - 1) + SHARE_BYTES))
        return ROUND_OUT_OF_MEMORY;
    /* One round carries both the results of a piece and the shares of the next. */
    if (position > 0)
        reduce_and_hand_back(link, call, position - limit);
    if (position < span)
        collect_shares(link, call, position);
    transfer->position += limit;
    return ROUND_POSTED;
}
