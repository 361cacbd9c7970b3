/* These are the CUDA kernels for the operations of args.h and narrow.h. To C, each is a function
 * whose address cudaLaunchKernel() takes, so only kernels.cu needs nvcc. */
#ifndef RANKFIT_FLOAT8_KERNELS_H
#define RANKFIT_FLOAT8_KERNELS_H

#include "args.h"
#include "narrow.h"

#ifdef __CUDACC__
#define KERNEL extern "C" __global__
#else
#define KERNEL extern
#endif

enum {
    WARP_THREADS = 32,
    BLOCK_THREADS = 256,
    /* A thread moves values 16 bytes at a time, and has several such loads under way. */
    VECTOR_BYTES = 16,
    THREAD_VECTORS = 4,
    /* What a block takes in one turn of its loop. */
    TILE_VECTORS = BLOCK_THREADS * THREAD_VECTORS
};

/* The tensors of one launch. Each has a run of blocks, which ends where the next one's begins. */
struct tensor_list {
    unsigned count;
    unsigned block_ends[TENSORS_PER_LAUNCH];
    union pass {
        struct encode_args encode;
        struct decode_args decode;
    } passes[TENSORS_PER_LAUNCH];
};

struct scale_list {
    struct scale_args scales[TENSORS_PER_LAUNCH];
};

/* Each type has kernels of its own, so that no loop decides between types or formats. */
#define FOR_EACH_VALUE_TYPE(macro)                                  \
    macro(float32, RANKFIT_FLOAT32) macro(float16, RANKFIT_FLOAT16) \
        macro(bfloat16, RANKFIT_BFLOAT16)

/* Their blocks have BLOCK_THREADS threads. */
#define DECLARE_KERNELS(type, dtype)                                  \
    KERNEL void float8_measure_##type(struct tensor_list list);       \
    KERNEL void float8_encode_##type##_e4m3(struct tensor_list list); \
    KERNEL void float8_encode_##type##_e5m2(struct tensor_list list); \
    KERNEL void float8_decode_##type##_e4m3(struct tensor_list list); \
    KERNEL void float8_decode_##type##_e5m2(struct tensor_list list);
FOR_EACH_VALUE_TYPE(DECLARE_KERNELS)

/* These two have a block of one thread for each scale or tracker. */
KERNEL void float8_scale_kernel(struct scale_list list);
KERNEL void float8_sync_kernel(struct sync_args args);

/* Any number of blocks of BLOCK_THREADS threads. */
KERNEL void batch_narrow_kernel(struct narrow_args args);

#endif
