#include "device.h"

#include <stdlib.h>

#include "call_with_timeout.h"

#define FREE_TIMEOUT SECOND

rankfit_status cuda_status(cudaError_t code, struct failure *failure)
{
    if (code == cudaSuccess)
        return RANKFIT_OK;
    /* Reported here, it must not turn up again in the program's next check of a kernel launch. */
    cudaGetLastError();
    failure_describe(
        failure, code == cudaErrorMemoryAllocation ? RANKFIT_ERROR_MEMORY : RANKFIT_ERROR_BACKEND,
        "CUDA reports: %s", cudaGetErrorString(code));
    return failure->status;
}

rankfit_status device_use(int device, struct failure *failure)
{
    int current = NO_DEVICE;

    if (cudaGetDevice(&current) == cudaSuccess && current == device)
        return RANKFIT_OK;
    return cuda_status(cudaSetDevice(device), failure);
}

static rankfit_status no_gpu(cudaError_t code, struct failure *failure)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");

    cudaGetLastError();
    return fail(failure, RANKFIT_ERROR_SETUP,
                "the nccl backend has no usable GPU (CUDA reports: %s; CUDA_VISIBLE_DEVICES is "
                "%s); check `nvidia-smi` and the job's GPUs, or set RANKFIT_BACKEND=mpi to run on "
                "CPUs",
                cudaGetErrorString(code),
                !visible   ? "not set"
                : *visible ? visible
                           : "empty");
}

rankfit_status device_choose(const struct launch *launch, int *device, struct failure *failure)
{
    int count = 0;
    cudaError_t code = cudaGetDeviceCount(&count);

    if (code != cudaSuccess || count == 0)
        return no_gpu(code == cudaSuccess ? cudaErrorNoDevice : code, failure);
    /* With --gpus-per-task each rank sees only its own GPU, whatever its local rank. */
    if (launch->device != NO_DEVICE)
        *device = launch->device;
    else if (count == 1 || (launch->size == 1 && launch->local_rank == NO_RANK))
        *device = 0;
    else
        *device = launch->local_rank;
    if (*device == NO_RANK)
        return fail(failure, RANKFIT_ERROR_SETUP,
                    "there are %d GPUs and LOCAL_RANK is not set; set it to this rank's", count);
    if (*device >= count)
        return fail(failure, RANKFIT_ERROR_SETUP,
                    "this rank is to use GPU %d, but sees only %d; start one rank per GPU", *device,
                    count);
    code = cudaSetDevice(*device);
    /* Before CUDA 12 only a call that needs the context shows that the GPU is broken or taken. */
    if (code == cudaSuccess)
        code = cudaFree(NULL);
    return code == cudaSuccess ? RANKFIT_OK : no_gpu(code, failure);
}

static rankfit_status device_alloc(int device, size_t bytes, bool pinned, void **buffer,
                                   struct failure *failure)
{
    rankfit_status status = device_use(device, failure);

    if (status)
        return status;
    return cuda_status(pinned ? cudaMallocHost(buffer, bytes) : cudaMalloc(buffer, bytes), failure);
}

struct deferred_free {
    int device;
    bool pinned;
    void *buffer;
};

static void run_free(void *argument)
{
    struct deferred_free *request = argument;
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    struct failure ignored;

    /* A garbage collector may free at any time, and in CUDA's default mode that would spoil a graph
     * that any thread is capturing. */
    cudaThreadExchangeStreamCaptureMode(&mode);
    if (device_use(request->device, &ignored) == RANKFIT_OK)
        cuda_status((request->pinned ? cudaFreeHost : cudaFree)(request->buffer), &ignored);
    cudaThreadExchangeStreamCaptureMode(&mode);
    free(request);
}

/* Freeing waits for every kernel on the GPU, also one that waits for a peer. */
static void device_free(int device, bool pinned, void *buffer)
{
    struct deferred_free *request = malloc(sizeof(*request));

    if (!request)
        return;
    *request = (struct deferred_free){device, pinned, buffer};
    call_with_timeout(run_free, request, FREE_TIMEOUT);
}

static rankfit_status device_copy(int device, void *to, const void *from, size_t bytes,
                                  rankfit_stream stream, struct failure *failure)
{
    rankfit_status status = device_use(device, failure);

    if (status)
        return status;
    return cuda_status(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), failure);
}

static rankfit_status locate(int device, const void *pointer,
                             struct cudaPointerAttributes *attributes, struct failure *failure)
{
    rankfit_status status = device_use(device, failure);

    return status ? status : cuda_status(cudaPointerGetAttributes(attributes, pointer), failure);
}

/* A kernel that touches a wrong pointer spoils the whole CUDA context, and says little. */
static rankfit_status device_check(int device, const void *pointer, struct failure *failure)
{
    struct cudaPointerAttributes attributes;
    rankfit_status status = locate(device, pointer, &attributes, failure);

    if (status)
        return status;
    if (attributes.type == cudaMemoryTypeUnregistered)
        return fail(failure, RANKFIT_ERROR_ARGUMENT,
                    "a buffer is in host memory; the nccl backend needs it on GPU %d", device);
    if (attributes.type == cudaMemoryTypeDevice && attributes.device != device)
        return fail(failure, RANKFIT_ERROR_ARGUMENT,
                    "a buffer is on GPU %d; move it to this rank's, GPU %d", attributes.device,
                    device);
    return RANKFIT_OK;
}

static rankfit_status check_stream(int device, rankfit_stream stream, struct failure *failure)
{
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    rankfit_status status = device_use(device, failure);

    if (status)
        return status;
    /* A non-blocking communicator launches from a thread of NCCL's, where it means another. */
    if (stream == cudaStreamPerThread)
        return fail(failure, RANKFIT_ERROR_ARGUMENT,
                    "cudaStreamPerThread cannot carry a collective; create a stream");
    if (cuda_status(cudaStreamIsCapturing(stream, &capture), failure))
        return fail(failure, RANKFIT_ERROR_ARGUMENT, "the stream cannot be used (%s)",
                    failure->text);
    if (capture != cudaStreamCaptureStatusNone)
        return fail(failure, RANKFIT_ERROR_ARGUMENT,
                    "the stream is being captured into a CUDA graph, where no deadline can be "
                    "kept; make the call outside the capture");
    return RANKFIT_OK;
}

static bool is_pageable(int device, const void *pointer)
{
    struct cudaPointerAttributes attributes;
    struct failure ignored;

    return locate(device, pointer, &attributes, &ignored) == RANKFIT_OK &&
           attributes.type == cudaMemoryTypeUnregistered;
}

/* The stream has the highest priority, so that a collective does not queue behind the compute. */
static rankfit_status create_stream(int device, rankfit_stream *stream, struct failure *failure)
{
    rankfit_status status = device_use(device, failure);
    cudaStream_t made = NULL;
    int lowest, highest;

    if (!status)
        status = cuda_status(cudaDeviceGetStreamPriorityRange(&lowest, &highest), failure);
    if (!status)
        status = cuda_status(cudaStreamCreateWithPriority(&made, cudaStreamNonBlocking, highest),
                             failure);
    *stream = status ? NULL : made;
    return status;
}

static void destroy_stream(int device, rankfit_stream stream)
{
    struct failure ignored;

    if (device_use(device, &ignored) == RANKFIT_OK)
        cuda_status(cudaStreamDestroy(stream), &ignored);
}

static rankfit_status follow(int device, rankfit_stream later, rankfit_stream earlier,
                             struct failure *failure)
{
    rankfit_status status = device_use(device, failure);
    cudaEvent_t event;

    if (!status)
        status = cuda_status(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), failure);
    if (status)
        return status;
    status = cuda_status(cudaEventRecord(event, earlier), failure);
    if (!status)
        status = cuda_status(cudaStreamWaitEvent(later, event, 0), failure);
    cudaEventDestroy(event); /* CUDA keeps it until it has happened */
    return status;
}

const struct device_memory DEVICE_MEMORY = {
    .alloc = device_alloc,
    .free = device_free,
    .copy = device_copy,
    .check = device_check,
    .check_stream = check_stream,
    .is_pageable = is_pageable,
    .create_stream = create_stream,
    .destroy_stream = destroy_stream,
    .follow = follow,
};
