/* Streams and events. Nothing on a stream runs until the program asks after it. */
#include <pthread.h>
#include <stdlib.h>

#include "standin.h"

struct CUevent_st {
    int device;
    cudaStream_t stream; /* NULL until it is recorded */
    uint64_t number;
    bool asked;
};

static cudaStream_t streams; /* destroyed ones too, so that their use is seen */
static uint64_t tasks_so_far;
static int global_captures;
static bool capture_spoiled;
static _Thread_local enum cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

static cudaStream_t add_stream(void)
{
    cudaStream_t stream = standin_calloc(sizeof(*stream));

    stream->next = streams;
    stream->device = standin_current_device();
    streams = stream;
    return stream;
}

cudaStream_t standin_stream(cudaStream_t handle)
{
    bool legacy = !handle || handle == cudaStreamLegacy;
    cudaStream_t stream = streams;

    while (stream && !(legacy ? stream->legacy && stream->device == standin_current_device()
                              : stream == handle && !stream->destroyed))
        stream = stream->next;
    if (!stream && !legacy)
        standin_breach("a stream is used that does not exist");
    if (!stream) {
        stream = add_stream();
        stream->legacy = true;
    }
    return stream;
}

static void require_launched(cudaStream_t stream)
{
    if (stream->launches > 0)
        standin_breach("a stream is used while NCCL is still launching on it");
}

void standin_enqueue(cudaStream_t stream, struct task *task)
{
    require_launched(stream);
    task->number = ++tasks_so_far;
    if (stream->first)
        stream->last->next = task;
    else
        stream->first = task;
    stream->last = task;
}

static bool has_reached(cudaStream_t stream, uint64_t number)
{
    return !stream->first || stream->first->number > number;
}

static bool held_back(cudaStream_t stream)
{
    for (cudaStream_t other = streams; other; other = other->next)
        if (((stream->legacy && other->blocking) || (stream->blocking && other->legacy)) &&
            !has_reached(other, stream->first->number))
            return true;
    return false;
}

static bool run_stream(cudaStream_t stream, uint64_t number)
{
    while (!has_reached(stream, number) && !held_back(stream) &&
           stream->first->run(stream->first)) {
        struct task *done = stream->first;

        stream->first = done->next;
        free(done);
    }
    return has_reached(stream, number);
}

bool standin_run_device(void)
{
    bool idle = true;

    for (cudaStream_t stream = streams; stream; stream = stream->next)
        idle &= run_stream(stream, UINT64_MAX);
    return idle;
}

/* Other streams run only when this one is stuck, as a peer may be waiting for one of them. */
static bool run_up_to(cudaStream_t stream, uint64_t number)
{
    if (!run_stream(stream, number))
        standin_run_device();
    return has_reached(stream, number);
}

void standin_wait_for_stream(cudaStream_t stream)
{
    uint64_t number = tasks_so_far;

    require_launched(stream);
    standin_calls()->synchronisations++;
    while (!run_up_to(stream, number))
        standin_pause();
}

void standin_wait_for_device(void)
{
    uint64_t number = tasks_so_far;

    standin_calls()->synchronisations++;
    for (cudaStream_t stream = streams; stream; stream = stream->next)
        while (!run_up_to(stream, number))
            standin_pause();
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned int flags)
{
    ENTER_STANDIN;

    *pStream = add_stream();
    (*pStream)->blocking = !(flags & cudaStreamNonBlocking);
    standin_count_object(1);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *leastPriority, int *greatestPriority)
{
    *leastPriority = 0;
    *greatestPriority = -5;
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *pStream, unsigned int flags, int priority)
{
    (void)priority;
    return cudaStreamCreateWithFlags(pStream, flags);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    ENTER_STANDIN;

    require_launched(standin_stream(stream));
    standin_stream(stream)->destroyed = true;
    standin_count_object(-1);
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    ENTER_STANDIN;

    standin_wait_for_stream(standin_stream(stream));
    return cudaSuccess;
}

bool standin_spoils_capture(void)
{
    bool spoils = global_captures > 0 && capture_mode == cudaStreamCaptureModeGlobal;

    capture_spoiled |= spoils;
    return spoils;
}

static cudaError_t query(cudaStream_t stream, uint64_t number)
{
    if (standin_has_fault("lost-gpu"))
        return standin_error(cudaErrorECCUncorrectable);
    if (standin_spoils_capture())
        return standin_error(cudaErrorStreamCaptureUnsupported);
    return standin_error(run_up_to(stream, number) ? cudaSuccess : cudaErrorNotReady);
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    ENTER_STANDIN;

    require_launched(standin_stream(stream));
    return query(standin_stream(stream), UINT64_MAX);
}

/* A capture records nothing here: it is only a state that forbids things. */
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    ENTER_STANDIN;

    if (mode != cudaStreamCaptureModeGlobal)
        return standin_error(cudaErrorNotSupported);
    standin_stream(stream)->capturing = true;
    global_captures++;
    capture_spoiled = false;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph)
{
    ENTER_STANDIN;

    standin_stream(stream)->capturing = false;
    global_captures--;
    *pGraph = NULL;
    return standin_error(capture_spoiled ? cudaErrorStreamCaptureInvalidated : cudaSuccess);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *pCaptureStatus)
{
    ENTER_STANDIN;

    *pCaptureStatus = standin_stream(stream)->capturing ? cudaStreamCaptureStatusActive
                                                        : cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode)
{
    enum cudaStreamCaptureMode previous = capture_mode;

    capture_mode = *mode;
    *mode = previous;
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned int flags)
{
    ENTER_STANDIN;

    (void)flags;
    *event = standin_calloc(sizeof(**event));
    (*event)->device = standin_current_device();
    standin_count_object(1);
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    ENTER_STANDIN;

    free(event);
    standin_count_object(-1);
    return cudaSuccess;
}

static bool run_mark(struct task *task)
{
    (void)task;
    return true;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    ENTER_STANDIN;
    struct task *mark;

    stream = standin_stream(stream);
    if (stream->device != event->device)
        standin_breach("an event of GPU %d is recorded on a stream of GPU %d", event->device,
                       stream->device);
    standin_calls()->events++;
    mark = standin_calloc(sizeof(*mark));
    mark->run = run_mark;
    standin_enqueue(stream, mark);
    *event = (struct CUevent_st){event->device, stream, mark->number, false};
    return cudaSuccess;
}

struct event_wait {
    struct task task;
    struct CUevent_st event;
};

static bool run_event_wait(struct task *task)
{
    const struct CUevent_st *event = &((struct event_wait *)task)->event;

    return !event->stream || has_reached(event->stream, event->number);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned int flags)
{
    ENTER_STANDIN;
    struct event_wait *wait = standin_calloc(sizeof(*wait));

    (void)flags;
    *wait = (struct event_wait){{.run = run_event_wait}, *event};
    standin_enqueue(standin_stream(stream), &wait->task);
    return cudaSuccess;
}

/* The first answer is always "not yet". */
cudaError_t cudaEventQuery(cudaEvent_t event)
{
    ENTER_STANDIN;

    if (!event->stream)
        return cudaSuccess;
    if (!event->asked && !has_reached(event->stream, event->number)) {
        event->asked = true;
        return standin_error(cudaErrorNotReady);
    }
    return query(event->stream, event->number);
}

struct host_call {
    struct task task;
    cudaHostFn_t function;
    void *argument;
    bool started;
    pthread_t thread;
};

static void *call_on_thread(void *argument)
{
    const struct host_call *call = argument;

    call->function(call->argument);
    return NULL;
}

static bool run_host_call(struct task *task)
{
    struct host_call *call = (struct host_call *)task;

    if (!call->started && pthread_create(&call->thread, NULL, call_on_thread, call) != 0)
        abort();
    call->started = true;
    return pthread_tryjoin_np(call->thread, NULL) == 0;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t fn, void *userData)
{
    ENTER_STANDIN;
    struct host_call *call = standin_calloc(sizeof(*call));

    *call = (struct host_call){.task.run = run_host_call, .function = fn, .argument = userData};
    standin_enqueue(standin_stream(stream), &call->task);
    return cudaSuccess;
}
