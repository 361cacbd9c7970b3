#include "kernels_on_cpu.h"

#include "kernels.h"
#include "standin.h"

enum {
    MOST_SHUFFLES = 8
};

static dim3 gridDim, blockDim, blockIdx, threadIdx;
static int shuffled[WARP_THREADS][MOST_SHUFFLES];
static int shuffle_counts[WARP_THREADS];

/* A warp's threads run one after another from its last, so the value wanted is already there. */
static int shuffle_down(unsigned mask, int value, unsigned distance)
{
    unsigned lane = threadIdx.x % WARP_THREADS;
    int turn = shuffle_counts[lane]++;

    if (mask != UINT32_MAX || blockDim.x % WARP_THREADS != 0 || turn >= MOST_SHUFFLES ||
        (lane + distance < WARP_THREADS && shuffle_counts[lane + distance] <= turn))
        standin_breach("a shuffle lacks some of its warp");
    shuffled[lane][turn] = value;
    return lane + distance < WARP_THREADS ? shuffled[lane + distance][turn] : value;
}

static void atomicMax(int *largest, int value)
{
    if (value > *largest)
        *largest = value;
}

#undef __device__
#undef __forceinline__
#define __device__
#define __forceinline__ inline
#define __shfl_down_sync shuffle_down
#include "kernels.cu"

#define REACH(pointer, bytes) \
    ((pointer) = (pointer) ? (void *)standin_reach(pointer, bytes, device) : NULL)

static struct tracker *reach_tracker(struct tracker *tracker, int device)
{
    const struct tracker *head = (void *)standin_reach(tracker, sizeof(*tracker), device);

    return (void *)standin_reach(tracker, sizeof(*head) + head->history_len * sizeof(amax_bits),
                                 device);
}

static void reach_encode(void *argument, int device)
{
    struct encode_args *args = argument;

    REACH(args->values, args->count * value_bytes(args->dtype));
    REACH(args->codes, args->count);
    REACH(args->scale, sizeof(float));
    REACH(args->amax, sizeof(amax_bits));
    REACH(args->unless, sizeof(amax_bits));
}

static void reach_decode(void *argument, int device)
{
    struct decode_args *args = argument;

    REACH(args->codes, args->count);
    REACH(args->values, args->count * value_bytes(args->dtype));
    REACH(args->scale, sizeof(float));
}

static void reach_scale(void *argument, int device)
{
    struct scale_args *args = argument;

    args->tracker = args->tracker ? reach_tracker(args->tracker, device) : NULL;
    REACH(args->result, sizeof(float));
}

static void reach_sync(void *argument, int device)
{
    struct sync_args *args = argument;

    REACH(args->offers, args->count * sizeof(struct offer));
    for (size_t i = 0; i < args->count; i++)
        args->trackers[i] = reach_tracker(args->trackers[i], device);
}

static void run_encode(const void *args)
{
    float8_encode_kernel(*(const struct encode_args *)args);
}

static void run_decode(const void *args)
{
    float8_decode_kernel(*(const struct decode_args *)args);
}

static void run_scale(const void *args)
{
    float8_scale_kernel(*(const struct scale_args *)args);
}

static void run_sync(const void *args)
{
    float8_sync_kernel(*(const struct sync_args *)args);
}

const struct kernel *find_kernel(const char *name)
{
    static const struct kernel KERNELS[] = {
        {"float8_encode_kernel", sizeof(struct encode_args), reach_encode, run_encode},
        {"float8_decode_kernel", sizeof(struct decode_args), reach_decode, run_decode},
        {"float8_scale_kernel", sizeof(struct scale_args), reach_scale, run_scale},
        {"float8_sync_kernel", sizeof(struct sync_args), reach_sync, run_sync},
    };

    for (size_t i = 0; i < sizeof(KERNELS) / sizeof(KERNELS[0]); i++)
        if (strcmp(KERNELS[i].name, name) == 0)
            return &KERNELS[i];
    return NULL;
}

void run_grid(const struct kernel *kernel, const void *args, unsigned blocks, unsigned threads)
{
    gridDim.x = blocks;
    blockDim.x = threads;
    for (blockIdx.x = blocks; blockIdx.x-- > 0;) {
        for (threadIdx.x = threads; threadIdx.x-- > 0;) {
            shuffle_counts[threadIdx.x % WARP_THREADS] = 0;
            kernel->run_thread(args);
        }
    }
}
