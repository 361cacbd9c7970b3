/* A transfer is issued, is put on its stream by NCCL, gets an event, and ends with the event. */
#include <stdlib.h>

#include "communicator.h"
#include "dtype.h"

static const ncclDataType_t REDUCIBLE_TYPES[] = {
    [RANKFIT_FLOAT64] = ncclFloat64, [RANKFIT_FLOAT32] = ncclFloat32,
    [RANKFIT_FLOAT16] = ncclFloat16, [RANKFIT_BFLOAT16] = ncclBfloat16,
    [RANKFIT_INT64] = ncclInt64,     [RANKFIT_INT32] = ncclInt32,
    [RANKFIT_UINT8] = ncclUint8,
};

static const ncclRedOp_t OPS[] = {
    [RANKFIT_SUM] = ncclSum,
    [RANKFIT_AVERAGE] = ncclAvg,
    [RANKFIT_MIN] = ncclMin,
    [RANKFIT_MAX] = ncclMax,
};

/* The collectives of the process take turns, which count from 1. The core's lock guards this. */
static struct {
    size_t given;
    size_t ended;
    const struct communicator *comm; /* of the newest, until it has ended */
    cudaEvent_t event;
} turns;

static ncclResult_t issue_point_to_point(ncclComm_t handle, const struct call *call)
{
    size_t size = dtype_size(call->dtype);
    ncclResult_t result = ncclGroupStart();
    ncclResult_t end;

    if (result != ncclSuccess)
        return result;
    if (call->input_count > 0)
        result = ncclSend(call->input, call->input_count * size, ncclUint8, call->to, handle,
                          call->stream);
    if (call->output_count > 0 && (result == ncclSuccess || result == ncclInProgress))
        result = ncclRecv(call->output, call->output_count * size, ncclUint8, call->from, handle,
                          call->stream);
    end = ncclGroupEnd();
    return result == ncclSuccess || result == ncclInProgress ? end : result;
}

/* What is only moved goes as bytes, which serves the types that NCCL lacks too. */
static ncclResult_t issue(const struct communicator *comm, const struct call *call)
{
    size_t input_bytes = call->input_count * dtype_size(call->dtype);

    switch (call->kind) {
    case CALL_BARRIER:
        return ncclAllReduce(comm->barrier_word, comm->barrier_word, 1, ncclInt32, ncclMax,
                             comm->handle, call->stream);
    case CALL_BROADCAST:
        return ncclBroadcast(call->input, call->output, input_bytes, ncclUint8, call->root,
                             comm->handle, call->stream);
    case CALL_ALL_REDUCE:
        return ncclAllReduce(call->input, call->output, call->output_count,
                             REDUCIBLE_TYPES[call->dtype], OPS[call->op], comm->handle,
                             call->stream);
    case CALL_REDUCE_SCATTER:
        return ncclReduceScatter(call->input, call->output, call->output_count,
                                 REDUCIBLE_TYPES[call->dtype], OPS[call->op], comm->handle,
                                 call->stream);
    case CALL_ALL_GATHER:
        return ncclAllGather(call->input, call->output, input_bytes, ncclUint8, comm->handle,
                             call->stream);
    case CALL_POINT_TO_POINT:
        return issue_point_to_point(comm->handle, call);
    default:
        return ncclSuccess;
    }
}

static void end_turn(size_t turn)
{
    if (turn > turns.ended)
        turns.ended = turn;
    if (turn == turns.given)
        turns.comm = NULL;
}

void forget_transfers(const struct communicator *comm)
{
    end_turn(comm->newest_turn);
}

/* A send or a receive may wait for a peer that first needs a later collective of this rank's. */
static bool takes_turns(const struct communicator *comm, const struct call *call)
{
    return call->kind != CALL_FENCE && call->kind != CALL_POINT_TO_POINT &&
           !comm->family->orders_launches;
}

/* Kernels of two communicators can deadlock if GPUs start them in different orders, as they may
 * from different streams. NCCL orders only those of one communicator, unless it is told otherwise.
 */
static rankfit_status take_turn(const struct communicator *comm, const struct call *call,
                                struct failure *failure)
{
    if (!takes_turns(comm, call) || !turns.comm || turns.comm == comm)
        return RANKFIT_OK;
    return cuda_status(cudaStreamWaitEvent(call->stream, turns.event, 0), failure);
}

static rankfit_status check_family(const struct communicator *comm, struct failure *failure)
{
    if (!comm->handle || !comm->family->shares_abort_flag || !comm->family->aborted)
        return RANKFIT_OK;
    return fail(
        failure, RANKFIT_ERROR_BACKEND,
        "another group has failed, and NCCL_COMM_SPLIT_SHARE_RESOURCES=1 makes that end the "
        "kernels of all; set it to 0 for groups that fail alone");
}

static bool grow_events(struct communicator *comm)
{
    size_t count = comm->event_count ? 2 * comm->event_count : 4;
    cudaEvent_t *events = calloc(count, sizeof(cudaEvent_t));

    if (!events)
        return false;
    for (size_t i = 0; i < comm->event_count; i++)
        events[i] = comm->events[(comm->first_event + i) % comm->event_count];
    free(comm->events);
    comm->events = events;
    comm->event_count = count;
    comm->first_event = 0;
    return true;
}

static rankfit_status record_event(struct communicator *comm, cudaStream_t stream, void **recorded,
                                   struct failure *failure)
{
    cudaError_t code = cudaSuccess;
    cudaEvent_t *event;

    if (comm->events_in_use == comm->event_count && !grow_events(comm))
        return fail(failure, RANKFIT_ERROR_MEMORY, "out of memory");
    event = &comm->events[(comm->first_event + comm->events_in_use) % comm->event_count];
    if (!*event)
        code = cudaEventCreateWithFlags(event, cudaEventDisableTiming);
    if (code == cudaSuccess)
        code = cudaEventRecord(*event, stream);
    comm->events_in_use++;
    *recorded = *event;
    return cuda_status(code, failure);
}

/* In CUDA's default mode, a query spoils a graph that any thread of the program is capturing. */
static cudaError_t query_beside_captures(cudaEvent_t event)
{
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    cudaError_t code;

    cudaThreadExchangeStreamCaptureMode(&mode);
    code = cudaEventQuery(event);
    cudaThreadExchangeStreamCaptureMode(&mode);
    return code;
}

static enum transfer_state query_event(struct communicator *comm, cudaEvent_t event,
                                       struct failure *failure)
{
    cudaError_t code = query_beside_captures(event);

    if (code == cudaErrorNotReady) {
        /* It must not turn up in the program's next check of a kernel launch. */
        if (cudaPeekAtLastError() == cudaErrorNotReady)
            cudaGetLastError();
        return TRANSFER_ON_STREAM;
    }
    if (cuda_status(code, failure) != RANKFIT_OK)
        return TRANSFER_FAILED;
    comm->first_event = (comm->first_event + 1) % comm->event_count;
    comm->events_in_use--;
    return TRANSFER_DONE;
}

static enum transfer_state query_transfer(struct communicator *comm, struct transfer *transfer,
                                          struct failure *failure)
{
    if (transfer->earlier_work) {
        enum transfer_state state = query_event(comm, transfer->earlier_work, failure);

        if (state != TRANSFER_DONE)
            return state;
        transfer->earlier_work = NULL;
    }
    return query_event(comm, transfer->event, failure);
}

enum transfer_state advance_transfer(struct communicator *comm, struct transfer *transfer,
                                     struct failure *failure)
{
    const struct call *call = &transfer->call;
    cudaStream_t stream = call->stream;
    bool busy;

    if (check_family(comm, failure) || device_use(comm->device, failure))
        return TRANSFER_FAILED;
    if (transfer->event) {
        /* The communicator is polled second, as a kernel that NCCL has given up on ends its event
         * too. */
        enum transfer_state state = query_transfer(comm, transfer, failure);

        if (state == TRANSFER_DONE)
            end_turn(transfer->position);
        transfer->held_up = transfer->position > turns.ended + 1;
        return state == TRANSFER_FAILED || poll_handle(comm->handle, &busy, failure)
                   ? TRANSFER_FAILED
                   : state;
    }
    if (!transfer->started) {
        transfer->started = true;
        if (transfer->timed && record_event(comm, stream, &transfer->earlier_work, failure))
            return TRANSFER_FAILED;
        if (take_turn(comm, call, failure) || nccl_status(issue(comm, call), comm->handle, failure))
            return TRANSFER_FAILED;
    }
    if (poll_handle(comm->handle, &busy, failure))
        return TRANSFER_FAILED;
    /* Until NCCL has launched the kernel, an event would land before it. */
    if (busy)
        return TRANSFER_WAITING;
    if (call->fetch_bytes > 0 && DEVICE_MEMORY.copy(comm->device, call->fetch_to, call->output,
                                                    call->fetch_bytes, stream, failure))
        return TRANSFER_FAILED;
    if (record_event(comm, stream, &transfer->event, failure))
        return TRANSFER_FAILED;
    if (takes_turns(comm, call)) {
        transfer->position = comm->newest_turn = ++turns.given;
        turns.comm = comm;
        turns.event = transfer->event;
    }
    return TRANSFER_ON_STREAM;
}
