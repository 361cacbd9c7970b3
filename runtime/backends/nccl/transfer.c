/* A transfer is issued, is put on its stream by NCCL, gets an event, and ends with the event. */
#include <stdlib.h>

#include "dtype.h"
#include "link.h"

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

static ncclResult_t issue_point_to_point(ncclComm_t comm, const struct call *call)
{
    size_t size = dtype_size(call->dtype);
    ncclResult_t result = ncclGroupStart();
    ncclResult_t end;

    if (result != ncclSuccess)
        return result;
    if (call->input_count > 0)
        result = ncclSend(call->input, call->input_count * size, ncclUint8, call->to, comm,
                          call->stream);
    if (call->output_count > 0 && (result == ncclSuccess || result == ncclInProgress))
        result = ncclRecv(call->output, call->output_count * size, ncclUint8, call->from, comm,
                          call->stream);
    end = ncclGroupEnd();
    return result == ncclSuccess || result == ncclInProgress ? end : result;
}

/* What is only moved goes as bytes, which serves the types that NCCL lacks too. */
static ncclResult_t issue(const struct link *link, const struct call *call)
{
    size_t input_bytes = call->input_count * dtype_size(call->dtype);

    switch (call->kind) {
    case CALL_BARRIER:
        return ncclAllReduce(link->barrier_word, link->barrier_word, 1, ncclInt32, ncclMax,
                             link->comm, call->stream);
    case CALL_BROADCAST:
        return ncclBroadcast(call->input, call->output, input_bytes, ncclUint8, call->root,
                             link->comm, call->stream);
    case CALL_ALL_REDUCE:
        return ncclAllReduce(call->input, call->output, call->output_count,
                             REDUCIBLE_TYPES[call->dtype], OPS[call->op], link->comm, call->stream);
    case CALL_REDUCE_SCATTER:
        return ncclReduceScatter(call->input, call->output, call->output_count,
                                 REDUCIBLE_TYPES[call->dtype], OPS[call->op], link->comm,
                                 call->stream);
    case CALL_ALL_GATHER:
        return ncclAllGather(call->input, call->output, input_bytes, ncclUint8, link->comm,
                             call->stream);
    case CALL_POINT_TO_POINT:
        return issue_point_to_point(link->comm, call);
    default:
        return ncclSuccess;
    }
}

static bool grow_events(struct link *link)
{
    size_t count = link->event_count ? 2 * link->event_count : 4;
    cudaEvent_t *events = calloc(count, sizeof(cudaEvent_t));

    if (!events)
        return false;
    for (size_t i = 0; i < link->event_count; i++)
        events[i] = link->events[(link->first_event + i) % link->event_count];
    free(link->events);
    link->events = events;
    link->event_count = count;
    link->first_event = 0;
    return true;
}

static rankfit_status record_event(struct link *link, cudaStream_t stream, void **recorded,
                                   struct failure *failure)
{
    cudaError_t code = cudaSuccess;
    cudaEvent_t *event;

    if (link->events_in_use == link->event_count && !grow_events(link))
        return fail(failure, RANKFIT_ERROR_MEMORY, "out of memory");
    event = &link->events[(link->first_event + link->events_in_use) % link->event_count];
    if (!*event)
        code = cudaEventCreateWithFlags(event, cudaEventDisableTiming);
    if (code == cudaSuccess)
        code = cudaEventRecord(*event, stream);
    link->events_in_use++;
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

static enum progress query_event(struct link *link, cudaEvent_t event, struct failure *failure)
{
    cudaError_t code = query_beside_captures(event);

    if (code == cudaErrorNotReady) {
        /* It must not turn up in the program's next check of a kernel launch. */
        if (cudaPeekAtLastError() == cudaErrorNotReady)
            cudaGetLastError();
        return PROGRESS_ON_STREAM;
    }
    if (cuda_status(code, failure) != RANKFIT_OK)
        return PROGRESS_FAILED;
    link->first_event = (link->first_event + 1) % link->event_count;
    link->events_in_use--;
    return PROGRESS_DONE;
}

static enum progress query_transfer(struct link *link, struct transfer *transfer,
                                    struct failure *failure)
{
    if (transfer->earlier_work) {
        enum progress progress = query_event(link, transfer->earlier_work, failure);

        if (progress != PROGRESS_DONE)
            return progress;
        transfer->earlier_work = NULL;
    }
    return query_event(link, transfer->event, failure);
}

enum progress advance_transfer(struct link *link, struct transfer *transfer,
                               struct failure *failure)
{
    cudaStream_t stream = transfer->call.stream;
    bool busy;

    if (device_use(link->device, failure))
        return PROGRESS_FAILED;
    if (transfer->event) {
        /* The state second: a kernel that NCCL has given up on ends its event too. */
        enum progress progress = query_transfer(link, transfer, failure);

        return progress == PROGRESS_FAILED || poll_comm(link->comm, &busy, failure)
                   ? PROGRESS_FAILED
                   : progress;
    }
    if (!transfer->started) {
        transfer->started = true;
        if (transfer->timed && record_event(link, stream, &transfer->earlier_work, failure))
            return PROGRESS_FAILED;
        if (nccl_status(issue(link, &transfer->call), link->comm, failure))
            return PROGRESS_FAILED;
    }
    if (poll_comm(link->comm, &busy, failure))
        return PROGRESS_FAILED;
    /* Until NCCL has launched the kernel, an event would land before it. */
    if (busy)
        return PROGRESS_NONE;
    return record_event(link, stream, &transfer->event, failure) ? PROGRESS_FAILED
                                                                 : PROGRESS_ON_STREAM;
}
