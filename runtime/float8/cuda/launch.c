/* This is the processor for GPUs. It launches each operation as a kernel on the caller's stream,
 * and only wait_for_stream() waits. So a cast is three launches: one measures, unless there is a
 * history, one chooses the scale, and one casts while it measures. Tensors of the same type and
 * format share those launches. */
#include "device.h"
#include "kernels.h"
#include "processor.h"

enum {
    /* Enough to fill a large GPU, and few enough that their atomic maxima are cheap. */
    MOST_BLOCKS = 1024
};

_Static_assert(sizeof(struct tensor_list) <= 4096, "a kernel's arguments hold 4 KiB at most");

#define KERNELS_OF(type, dtype)                                            \
    [dtype] = {float8_measure_##type,                                      \
               {float8_encode_##type##_e4m3, float8_encode_##type##_e5m2}, \
               {float8_decode_##type##_e4m3, float8_decode_##type##_e5m2}},

/* The pairs are for e4m3 and e5m2. */
static const struct {
    const void *measure;
    const void *encode[2];
    const void *decode[2];
} KERNELS[] = {FOR_EACH_VALUE_TYPE(KERNELS_OF)};

/* One tensor's part in a launch. */
struct job {
    const void *kernel; /* NULL if it is empty, or has been launched */
    size_t value_bytes;
    union pass pass;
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

static unsigned blocks_for(size_t bytes)
{
    size_t tiles = (bytes - 1) / ((size_t)TILE_VECTORS * VECTOR_BYTES) + 1;

    return tiles < MOST_BLOCKS ? (unsigned)tiles : MOST_BLOCKS;
}

/* Makes one launch of each kernel that the jobs name. */
static rankfit_status launch_jobs(const struct queue *queue, struct job *jobs, size_t count)
{
    rankfit_status status = RANKFIT_OK;

    for (size_t first = 0; first < count && !status; first++) {
        const void *kernel = jobs[first].kernel;
        struct tensor_list list;
        unsigned blocks = 0;

        if (!kernel)
            continue;
        list.count = 0;
        for (size_t i = first; i < count; i++) {
            if (jobs[i].kernel != kernel)
                continue;
            blocks += blocks_for(jobs[i].value_bytes);
            list.block_ends[list.count] = blocks;
            list.passes[list.count++] = jobs[i].pass;
            jobs[i].kernel = NULL;
        }
        status = launch(queue, kernel, blocks, BLOCK_THREADS, &list);
    }
    return status;
}

static rankfit_status launch_encode(const struct queue *queue, const struct encode_args *args,
                                    size_t count)
{
    struct job jobs[TENSORS_PER_LAUNCH];

    for (size_t i = 0; i < count; i++) {
        rankfit_dtype dtype = args[i].dtype;
        bool e5m2 = args[i].format == RANKFIT_FLOAT8_E5M2;
        const void *kernel = args[i].codes ? KERNELS[dtype].encode[e5m2] : KERNELS[dtype].measure;

        jobs[i] = (struct job){
            args[i].count ? kernel : NULL, args[i].count * value_bytes(dtype), {.encode = args[i]}};
    }
    return launch_jobs(queue, jobs, count);
}

static rankfit_status launch_decode(const struct queue *queue, const struct decode_args *args,
                                    size_t count)
{
    struct job jobs[TENSORS_PER_LAUNCH];

    for (size_t i = 0; i < count; i++) {
        rankfit_dtype dtype = args[i].dtype;
        const void *kernel = KERNELS[dtype].decode[args[i].format == RANKFIT_FLOAT8_E5M2];

        jobs[i] = (struct job){
            args[i].count ? kernel : NULL, args[i].count * value_bytes(dtype), {.decode = args[i]}};
    }
    return launch_jobs(queue, jobs, count);
}

static rankfit_status launch_scale(const struct queue *queue, const struct scale_args *args,
                                   size_t count)
{
    struct scale_list list;

    memcpy(list.scales, args, count * sizeof(*args));
    return launch(queue, float8_scale_kernel, count, 1, &list);
}

static rankfit_status launch_sync(const struct queue *queue, const struct sync_args *args)
{
    return launch(queue, float8_sync_kernel, args->count, 1, args);
}

const struct processor rankfit_float8_cuda = {
    .version = RANKFIT_VERSION,
    .memory = &DEVICE_MEMORY,
    .most_tensors = TENSORS_PER_LAUNCH,
    .open = open_device,
    .wait = wait_for_stream,
    .encode = launch_encode,
    .decode = launch_decode,
    .scale = launch_scale,
    .sync = launch_sync,
};

static rankfit_status launch_narrow(int device, const struct narrow_args *args,
                                    rankfit_stream stream, struct failure *failure)
{
    struct queue queue = {device, stream, failure};
    rankfit_status status = device_use(device, failure);

    return status ? status
                  : launch(&queue, batch_narrow_kernel, blocks_for(args->count * sizeof(float)),
                           BLOCK_THREADS, args);
}

const struct batch_kernels rankfit_batch_cuda = {RANKFIT_VERSION, launch_narrow};
