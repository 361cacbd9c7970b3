/* Collectives, sends and receives. Each becomes a task on its stream, where it swaps headers with
 * its peers and then moves its bytes a piece at a time. So a send ends only after its receive
 * starts. */
#include <stdlib.h>
#include <string.h>

#include "nccl_comm.h"

enum {
    PIECE_BYTES = 128 << 10,
    MOST_PUMPS_PER_RUN = 512
};

/* What an operation sends to one rank, itself included, and receives from it. */
struct transfer {
    bool involved;
    const char *out;
    size_t out_bytes;
    char *in; /* NULL in a reduction */
    size_t in_bytes;
    uint64_t sequence;
};

struct operation {
    struct task task;
    ncclComm_t comm;
    cudaStream_t stream;
    uint64_t index; /* a communicator's operations run in order, whatever their streams */
    struct header header;
    struct transfer transfers[MOST_RANKS];
    char *reduced;
    size_t longest;
    size_t position;
    enum {
        PHASE_NEW,
        PHASE_HEADERS,
        PHASE_PIECE
    } phase;
    _Alignas(double) char scratch[];
};

static _Thread_local int group_depth;
static _Thread_local struct operation *grouped;

static size_t piece_of(const struct operation *operation, size_t bytes)
{
    size_t left = bytes > operation->position ? bytes - operation->position : 0;

    return left < PIECE_BYTES ? left : PIECE_BYTES;
}

static char *scratch_of(struct operation *operation, int peer)
{
    return operation->scratch +
           peer * (operation->longest < PIECE_BYTES ? operation->longest : (size_t)PIECE_BYTES);
}

static void post_headers(struct operation *operation)
{
    ncclComm_t comm = operation->comm;

    for (int peer = 0; peer < comm->wire.size; peer++) {
        const struct transfer *transfer = &operation->transfers[peer];

        if (!transfer->involved || peer == comm->wire.rank)
            continue;
        comm->mine[peer] = operation->header;
        comm->mine[peer].sent_bytes = transfer->out_bytes;
        comm->mine[peer].received_bytes = transfer->in_bytes;
        comm->mine[peer].sequence = transfer->sequence;
        comm_post_header(comm, peer);
    }
}

static void post_piece(struct operation *operation)
{
    struct wire *wire = &operation->comm->wire;

    for (int peer = 0; peer < wire->size; peer++) {
        const struct transfer *transfer = &operation->transfers[peer];
        struct line *line = &wire->lines[peer];

        line->out_bytes = piece_of(operation, transfer->out_bytes);
        line->in_bytes = piece_of(operation, transfer->in_bytes);
        line->out = line->out_bytes ? transfer->out + operation->position : NULL;
        line->in = NULL;
        if (line->in_bytes)
            line->in =
                transfer->in ? transfer->in + operation->position : scratch_of(operation, peer);
        if (peer != wire->rank)
            continue;
        if (line->in && line->out && line->in != line->out)
            memcpy(line->in, line->out, line->in_bytes);
        line->out_bytes = line->in_bytes = 0;
    }
}

static void end_piece(struct operation *operation)
{
    const char *parts[MOST_RANKS];
    int ranks = operation->comm->wire.size;
    size_t count = piece_of(operation, operation->longest) / element_bytes(operation->header.dtype);

    for (int peer = 0; peer < ranks; peer++)
        parts[peer] = scratch_of(operation, peer);
    if (operation->reduced)
        reduce_parts(operation->reduced + operation->position, parts, ranks, count,
                     operation->header.dtype, operation->header.op);
    operation->position += PIECE_BYTES;
}

/* After an error a kernel waits for ever, unless it is aborted. */
static bool run_operation(struct task *task)
{
    struct operation *operation = (struct operation *)task;
    ncclComm_t comm = operation->comm;

    if (comm->kernels_quit)
        return true;
    if (comm->error || comm->ended != operation->index)
        return false;
    if (operation->phase == PHASE_NEW) {
        post_headers(operation);
        operation->phase = PHASE_HEADERS;
    }
    for (int pumps = 0; pumps < MOST_PUMPS_PER_RUN; pumps++) {
        if (!comm_pump(comm)) {
            if (operation->phase == PHASE_HEADERS || comm->error || !wire_linger(&comm->wire))
                return false;
            continue;
        }
        if (operation->phase == PHASE_PIECE)
            end_piece(operation);
        if (operation->position >= operation->longest) {
            comm->ended++;
            return true;
        }
        post_piece(operation);
        operation->phase = PHASE_PIECE;
    }
    return false;
}

void operation_launch(ncclComm_t comm)
{
    struct operation *operation = comm->launching;

    comm->launching = NULL;
    comm->state = STATE_READY;
    operation->index = comm->launched++;
    for (int peer = 0; peer < comm->wire.size; peer++)
        if (operation->transfers[peer].involved)
            operation->transfers[peer].sequence = comm_next_sequence(comm, peer);
    operation->stream->launches--;
    standin_enqueue(operation->stream, &operation->task);
}

void operation_drop(ncclComm_t comm)
{
    if (comm->launching)
        comm->launching->stream->launches--;
    free(comm->launching);
    comm->launching = NULL;
}

static struct operation *operation_create(ncclComm_t comm, cudaStream_t handle,
                                          struct header header, size_t reduced_bytes)
{
    size_t piece = reduced_bytes < PIECE_BYTES ? reduced_bytes : PIECE_BYTES;
    struct operation *operation;
    cudaStream_t stream;

    comm_require_ready(comm, "an operation");
    if (handle == cudaStreamPerThread)
        standin_breach("cudaStreamPerThread is given to NCCL, which launches from another thread");
    stream = standin_stream(handle);
    if (stream->device != comm->device)
        standin_breach("a stream of GPU %d is given to a communicator on GPU %d", stream->device,
                       comm->device);
    if (stream->capturing || (group_depth > 0 && header.kind != KIND_POINT_TO_POINT))
        standin_breach("the stand-in takes no captured operations, and no collectives in groups");
    operation = standin_calloc(sizeof(*operation) + piece * comm->wire.size);
    operation->task.run = run_operation;
    operation->comm = comm;
    operation->stream = stream;
    operation->header = header;
    return operation;
}

static ncclResult_t submit(struct operation *operation)
{
    ncclComm_t comm = operation->comm;
    const struct transfer *own = &operation->transfers[comm->wire.rank];

    if (own->out_bytes != own->in_bytes)
        standin_breach("a send to the caller itself has no matching receive in its group");
    for (int peer = 0; peer < comm->wire.size; peer++) {
        struct transfer *transfer = &operation->transfers[peer];

        transfer->involved |= operation->header.kind != KIND_POINT_TO_POINT;
        if (transfer->out_bytes > operation->longest)
            operation->longest = transfer->out_bytes;
        if (transfer->in_bytes > operation->longest)
            operation->longest = transfer->in_bytes;
    }
    operation->stream->launches++;
    comm->launching = operation;
    comm->polls = 0;
    comm->state = STATE_LAUNCHING;
    return comm_conclude(comm);
}

/* The two buffers of a collective, as the stand-in reaches them. */
struct buffers {
    const char *input;
    char *output;
};

/* `shift` is where the output lies from the input when the call is in place. */
static struct buffers reach_buffers(ncclComm_t comm, const void *input, size_t input_bytes,
                                    void *output, size_t output_bytes, ptrdiff_t shift)
{
    intptr_t distance = (intptr_t)output - (intptr_t)input;

    if (distance != shift && distance < (intptr_t)input_bytes && -distance < (intptr_t)output_bytes)
        standin_breach("the buffers overlap without being in place");
    return (struct buffers){standin_reach(input, input_bytes, comm->device),
                            standin_reach(output, output_bytes, comm->device)};
}

static void require_rank(ncclComm_t comm, int rank)
{
    if (rank < 0 || rank >= comm->wire.size)
        standin_breach("there is no rank %d of %d", rank, comm->wire.size);
}

ncclResult_t ncclBroadcast(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm, cudaStream_t stream)
{
    ENTER_COMM(comm);
    size_t bytes = count * element_bytes(datatype);
    bool sends = root == comm->wire.rank;
    struct buffers buffers =
        reach_buffers(comm, sends ? sendbuff : recvbuff, bytes, recvbuff, bytes, 0);
    struct header header = {.kind = KIND_BROADCAST, .dtype = datatype, .root = root};
    struct operation *operation;

    require_rank(comm, root);
    operation = operation_create(comm, stream, header, 0);
    for (int peer = 0; sends && peer < comm->wire.size; peer++)
        operation->transfers[peer] = (struct transfer){.out = buffers.input, .out_bytes = bytes};
    operation->transfers[root].in = buffers.output;
    operation->transfers[root].in_bytes = bytes;
    return submit(operation);
}

static ncclResult_t reduction(struct header header, const void *input, void *output, size_t count,
                              ncclComm_t comm, cudaStream_t stream)
{
    ENTER_COMM(comm);
    size_t bytes = count * element_bytes(header.dtype);
    size_t stride = header.kind == KIND_REDUCE_SCATTER ? bytes : 0;
    struct buffers buffers = reach_buffers(comm, input, bytes + stride * (comm->wire.size - 1),
                                           output, bytes, (ptrdiff_t)(stride * comm->wire.rank));
    struct operation *operation;

    if (((uintptr_t)input | (uintptr_t)output) % element_bytes(header.dtype) != 0)
        standin_breach("a buffer is not aligned to its elements");
    if ((unsigned)header.op > ncclAvg || header.op == ncclProd)
        standin_breach("the stand-in has no reduction %d", header.op);
    operation = operation_create(comm, stream, header, bytes);
    operation->reduced = buffers.output;
    for (int peer = 0; bytes && peer < comm->wire.size; peer++)
        operation->transfers[peer] = (struct transfer){
            .out = buffers.input + peer * stride, .out_bytes = bytes, .in_bytes = bytes};
    return submit(operation);
}

ncclResult_t ncclAllReduce(const void *sendbuff, void *recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream)
{
    return reduction((struct header){.kind = KIND_ALL_REDUCE, .dtype = datatype, .op = op},
                     sendbuff, recvbuff, count, comm, stream);
}

ncclResult_t ncclReduceScatter(const void *sendbuff, void *recvbuff, size_t recvcount,
                               ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                               cudaStream_t stream)
{
    return reduction((struct header){.kind = KIND_REDUCE_SCATTER, .dtype = datatype, .op = op},
                     sendbuff, recvbuff, recvcount, comm, stream);
}

ncclResult_t ncclAllGather(const void *sendbuff, void *recvbuff, size_t sendcount,
                           ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream)
{
    ENTER_COMM(comm);
    size_t bytes = sendcount * element_bytes(datatype);
    struct buffers buffers = reach_buffers(comm, sendbuff, bytes, recvbuff, bytes * comm->wire.size,
                                           -(ptrdiff_t)(bytes * comm->wire.rank));
    struct operation *operation = operation_create(
        comm, stream, (struct header){.kind = KIND_ALL_GATHER, .dtype = datatype}, 0);

    for (int peer = 0; bytes && peer < comm->wire.size; peer++)
        operation->transfers[peer] = (struct transfer){.out = buffers.input,
                                                       .out_bytes = bytes,
                                                       .in = buffers.output + peer * bytes,
                                                       .in_bytes = bytes};
    return submit(operation);
}

static ncclResult_t point_to_point(const void *buffer, size_t count, ncclDataType_t dtype, int peer,
                                   bool sends, ncclComm_t comm, cudaStream_t stream)
{
    ENTER_COMM(comm);
    size_t bytes = count * element_bytes(dtype);
    char *contents = standin_reach(buffer, bytes, comm->device);
    struct operation *operation = grouped;
    struct transfer *transfer;

    require_rank(comm, peer);
    if (!operation)
        operation = operation_create(
            comm, stream, (struct header){.kind = KIND_POINT_TO_POINT, .dtype = dtype}, 0);
    transfer = &operation->transfers[peer];
    if (operation->comm != comm || operation->stream != standin_stream(stream) ||
        operation->header.dtype != (int)dtype ||
        (sends ? transfer->out_bytes : transfer->in_bytes) > 0)
        standin_breach("a group of the stand-in takes one communicator, stream and type, and one "
                       "send and receive for each peer");
    transfer->involved = true;
    if (sends)
        transfer->out = contents;
    else
        transfer->in = contents;
    *(sends ? &transfer->out_bytes : &transfer->in_bytes) = bytes;
    if (group_depth == 0)
        return submit(operation);
    grouped = operation;
    return ncclSuccess;
}

ncclResult_t ncclSend(const void *sendbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream)
{
    return point_to_point(sendbuff, count, datatype, peer, true, comm, stream);
}

ncclResult_t ncclRecv(void *recvbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream)
{
    return point_to_point(recvbuff, count, datatype, peer, false, comm, stream);
}

/* nccl.h declares these two with empty parentheses, which in C is no prototype. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

ncclResult_t ncclGroupStart(void)
{
    group_depth++;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    struct operation *operation = grouped;

    if (--group_depth < 0)
        standin_breach("ncclGroupEnd has no ncclGroupStart on this thread");
    if (group_depth == 0 && operation) {
        ENTER_COMM(operation->comm);

        grouped = NULL;
        return submit(operation);
    }
    return ncclSuccess;
}
