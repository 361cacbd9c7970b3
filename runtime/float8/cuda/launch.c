/* This is the processor for GPUs. It launches each operation as a kernel on the caller's stream,
 * and only wait_for_stream() waits. So a cast is three launches: one measures, unless there is a
 * history, one chooses the scale, and one casts while it measures. */
#include "device.h"
#include "kernels.h"
#include "processor.h"

enum {
    /* Enough to fill a large GPU, and few enough that their atomic maxima are cheap. */
    MOST_BLOCKS = 1024
};

static rankfit_status open_device(const struct queue *queue)
{
    if (device_use(queue->device, queue->failure) == RANKFIT_OK)
        return RANKFIT_OK;
    return fail(queue->failure, RANKFIT_ERROR_SETUP,
                "GPU %d cannot be used (%s); check `nvidia-smi` and the job's GPUs, or keep the "
                "tensors on the host",
                queue->device, queue->failure->text);
}

static rankfit_status wait_for_stream(const struct queue *queue)
{
    return cuda_status(cudaStreamSynchronize(queue->stream), queue->failure);
}

/* CUDA copies the arguments before it returns. */
static rankfit_status launch(const struct queue *queue, const void *kernel, size_t blocks,
                             unsigned threads, const void *args)
{
    void *arguments[] = {(void *)args};
    cudaError_t code = cudaLaunchKernel(kernel, (dim3){(unsigned)blocks, 1, 1},
                                        (dim3){threads, 1, 1}, arguments, 0, queue->stream);

    return cuda_status(code, queue->failure);
}

static size_t blocks_for(size_t count)
{
    size_t blocks = (count - 1) / ((size_t)QUAD * BLOCK_THREADS) + 1;

    return blocks < MOST_BLOCKS ? blocks : MOST_BLOCKS;
}

static rankfit_status launch_encode(const struct queue *queue, const struct encode_args *args)
{
    return launch(queue, float8_encode_kernel, blocks_for(args->count), BLOCK_THREADS, args);
}

static rankfit_status launch_decode(const struct queue *queue, const struct decode_args *args)
{
    return launch(queue, float8_decode_kernel, blocks_for(args->count), BLOCK_THREADS, args);
}

static rankfit_status launch_scale(const struct queue *queue, const struct scale_args *args)
{
    return launch(queue, float8_scale_kernel, 1, 1, args);
}

static rankfit_status launch_sync(const struct queue *queue, const struct sync_args *args)
{
    return launch(queue, float8_sync_kernel, args->count, 1, args);
}

const struct processor rankfit_float8_cuda = {
    .version = RANKFIT_VERSION,
    .memory = &DEVICE_MEMORY,
    .open = open_device,
    .wait = wait_for_stream,
    .encode = launch_encode,
    .decode = launch_decode,
    .scale = launch_scale,
    .sync = launch_sync,
};
