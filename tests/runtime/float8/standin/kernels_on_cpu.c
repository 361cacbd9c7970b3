#include "kernels_on_cpu.h"

#include "intrinsics.h"
#include "kernels.h"
#include "standin.h"

enum {
    MOST_SHUFFLES = 8
};

bool has_float8_conversions;

static dim3 gridDim, blockDim, blockIdx, threadIdx;
static unsigned at_barrier, atomics; /* in the block */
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

/* Thread 0 runs last, so it alone may read what the others wrote before the barrier. */
static void barrier(void)
{
    at_barrier++;
}

static void atomicMax(int *largest, int value)
{
    if (at_barrier != blockDim.x || atomics++ > 0)
        standin_breach("a block's atomic comes before its barrier, or is not its only one");
    if (value > *largest)
        *largest = value;
}

#undef __shared__
#define __shared__ static
#define __syncthreads barrier
#define __shfl_down_sync shuffle_down
#include "kernels.cu"

/* Inlined here, a kernel does not copy its arguments for each thread. */
#define THREAD_OF(name, type)                                         \
    __attribute__((flatten)) static void run_##name(const void *args) \
    {                                                                 \
        name(*(const struct type *)args);                             \
    }
#define ENTRY_OF(name, type) {#name, sizeof(struct type), run_##name},

#define KERNELS_OF(macro, type)                                                               \
    macro(float8_measure_##type, tensor_list) macro(float8_encode_##type##_e4m3, tensor_list) \
        macro(float8_encode_##type##_e5m2, tensor_list)                                       \
            macro(float8_decode_##type##_e4m3, tensor_list)                                   \
                macro(float8_decode_##type##_e5m2, tensor_list)
#define FOR_EACH_KERNEL(macro)                                                  \
    KERNELS_OF(macro, float32)                                                  \
    KERNELS_OF(macro, float16)                                                  \
    KERNELS_OF(macro, bfloat16)                                                 \
    macro(float8_scale_kernel, scale_list) macro(float8_sync_kernel, sync_args) \
        macro(batch_narrow_kernel, narrow_args)

FOR_EACH_KERNEL(THREAD_OF)

const struct kernel *find_kernel(const char *name)
{
    static const struct kernel KERNELS[] = {FOR_EACH_KERNEL(ENTRY_OF)};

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
        at_barrier = atomics = 0;
        for (threadIdx.x = threads; threadIdx.x-- > 0;) {
            shuffle_counts[threadIdx.x % WARP_THREADS] = 0;
            kernel->run_thread(args);
        }
    }
}
