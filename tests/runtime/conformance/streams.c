/* The library beside a program's own use of CUDA. On the host these cases are not run. */
#include <cuda_runtime_api.h>
#include <stdlib.h>

#include "../support/rank.h"

#define CUDA(call) EQUAL(call, cudaSuccess)

static void copy_on(cudaStream_t stream, int32_t *to, const int32_t *from)
{
    CUDA(cudaMemcpyAsync(to, from, sizeof(*to), cudaMemcpyDefault, stream));
}

/* The program's work before and after the call is on the stream, and only CUDA is waited for. */
static void keeps_the_streams_order(rankfit_group *world)
{
    int size = rankfit_group_size(world);
    int32_t *words = backend_buffer(world, (int32_t[]){3, 0, 0}, 3 * sizeof(*words));
    cudaStream_t stream = stream_create(world);
    rankfit_work *work;

    copy_on(stream, &words[1], &words[0]);
    OK(rankfit_all_reduce(world, &words[1], &words[1], 1, RANKFIT_INT32, RANKFIT_SUM, stream,
                          &work));
    copy_on(stream, &words[2], &words[1]);
    CUDA(cudaStreamSynchronize(stream));
    CHECK(holds(world, words, (int32_t[]){3, 3 * size, 3 * size}, 3 * sizeof(*words)));
    OK(rankfit_wait(work));
    CUDA(cudaGetLastError());
    stream_destroy(stream);
    rankfit_buffer_free(world, words);
}

/* Also in a group of one, where the call itself has nothing to do. */
static void result_is_there_on_return(rankfit_group *world)
{
    int32_t *words = backend_buffer(world, (int32_t[]){5, 0, 0, 0}, 4 * sizeof(*words));
    cudaStream_t stream = stream_create(world);
    rankfit_work *work;

    copy_on(stream, &words[1], &words[0]);
    OK(rankfit_broadcast(world, &words[1], 1, RANKFIT_INT32, 0, stream, NULL));
    CHECK(holds(world, &words[1], &(int32_t){5}, sizeof(*words)));
    copy_on(stream, &words[2], &words[0]);
    OK(rankfit_broadcast(world, &words[2], 1, RANKFIT_INT32, 0, stream, &work));
    OK(rankfit_wait(work));
    CHECK(holds(world, &words[2], &(int32_t){5}, sizeof(*words)));
    copy_on(stream, &words[3], &words[0]);
    OK(rankfit_barrier(world, stream, NULL));
    CHECK(holds(world, &words[3], &(int32_t){5}, sizeof(*words)));
    stream_destroy(stream);
    rankfit_buffer_free(world, words);
}

/* A loader's pinned buffer, still being written by the stream, and reused right after the call. */
static void batch_from_pinned_memory(rankfit_group *world)
{
    const float value = 1.5F;
    const uint16_t narrowed = 0x3e00;
    int32_t *on_device = backend_buffer(world, &value, sizeof(value));
    cudaStream_t stream = stream_create(world);
    rankfit_batch *batch;
    int32_t *pinned;

    CUDA(cudaMallocHost((void **)&pinned, sizeof(*pinned)));
    OK(rankfit_batch_create(&batch));
    const struct rankfit_tensor tensors[] = {{"wide", pinned, .dtype = RANKFIT_INT32},
                                             {"narrow", pinned, .dtype = RANKFIT_FLOAT32}};

    copy_on(stream, pinned, on_device);
    OK(rankfit_broadcast_batch(world, tensors, 2, RANKFIT_FLOAT16, 0, stream, batch));
    *pinned = 0;
    CHECK(holds(world, rankfit_batch_tensor(batch, 0)->data, &value, sizeof(value)));
    CHECK(holds(world, rankfit_batch_tensor(batch, 1)->data, &narrowed, sizeof(narrowed)));
    rankfit_batch_destroy(batch);
    CUDA(cudaFreeHost(pinned));
    stream_destroy(stream);
    rankfit_buffer_free(world, on_device);
}

/* No kernel of this GPU may read it, so it takes the way of a build without kernels. */
static void narrows_from_elsewhere(rankfit_group *world, float *elsewhere)
{
    const struct rankfit_tensor tensor = {"x", elsewhere, .dtype = RANKFIT_FLOAT32};
    rankfit_batch *batch;

    OK(rankfit_buffer_copy(world, elsewhere, &(float){1.5F}, sizeof(float), NULL));
    OK(rankfit_batch_create(&batch));
    OK(rankfit_broadcast_batch(world, &tensor, 1, RANKFIT_FLOAT16, 0, NULL, batch));
    CHECK(
        holds(world, rankfit_batch_tensor(batch, 0)->data, &(uint16_t){0x3e00}, sizeof(uint16_t)));
    rankfit_batch_destroy(batch);
}

static void wrong_memory_is_refused(rankfit_group *world)
{
    int device = rankfit_group_device(world);
    int32_t on_host = 0;
    void *elsewhere;
    int devices;

    FAILS(rankfit_broadcast(world, &on_host, 1, RANKFIT_INT32, 0, NULL, NULL),
          RANKFIT_ERROR_ARGUMENT, "in host memory");
    FAILS(rankfit_barrier(world, cudaStreamPerThread, NULL), RANKFIT_ERROR_ARGUMENT,
          "cudaStreamPerThread");
    CUDA(cudaGetDeviceCount(&devices));
    if (devices > 1) {
        CUDA(cudaSetDevice((device + 1) % devices));
        CUDA(cudaMalloc(&elsewhere, sizeof(int32_t)));
        FAILS(rankfit_broadcast(world, elsewhere, 1, RANKFIT_INT32, 0, NULL, NULL),
              RANKFIT_ERROR_ARGUMENT, "move it to this rank's");
        narrows_from_elsewhere(world, elsewhere);
        CUDA(cudaFree(elsewhere));
    }
    check_group_works(world);
}

/* The watchdog polls the pending work while the program captures a graph on another stream. */
static void capture_is_not_disturbed(rankfit_group *world)
{
    cudaStream_t streams[] = {stream_create(world), stream_create(world)};
    rankfit_work *work;
    cudaGraph_t graph;

    OK(rankfit_barrier(world, streams[0], &work));
    CUDA(cudaStreamBeginCapture(streams[1], cudaStreamCaptureModeGlobal));
    FAILS(rankfit_barrier(world, streams[1], NULL), RANKFIT_ERROR_ARGUMENT, "being captured");
    sleep_seconds(0.1);
    CUDA(cudaStreamEndCapture(streams[1], &graph));
    OK(rankfit_wait(work));
    stream_destroy(streams[0]);
    stream_destroy(streams[1]);
}

const struct test_case STREAM_CASES[] = {
    {"keeps-the-streams-order", keeps_the_streams_order},
    {"result-is-there-on-return", result_is_there_on_return},
    {"batch-from-pinned-memory", batch_from_pinned_memory},
    {"wrong-memory-is-refused", wrong_memory_is_refused},
    {"capture-is-not-disturbed", capture_is_not_disturbed},
    {0},
};
