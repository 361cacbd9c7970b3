/* There is one CUDA kernel for each operation of args.h. To C, each is a function whose address
 * cudaLaunchKernel() takes, so only kernels.cu needs nvcc. */
#ifndef RANKFIT_FLOAT8_KERNELS_H
#define RANKFIT_FLOAT8_KERNELS_H

#include "args.h"

#ifdef __CUDACC__
#define KERNEL extern "C" __global__
#else
#define KERNEL extern
#endif

enum {
    WARP_THREADS = 32,
    BLOCK_THREADS = 256,
    /* What a thread takes at a time, with one wide load and one wide store. */
    QUAD = 4
};

/* Any number of blocks, each of whole warps. */
KERNEL void float8_encode_kernel(struct encode_args args);
KERNEL void float8_decode_kernel(struct decode_args args);
/* One thread. */
KERNEL void float8_scale_kernel(struct scale_args args);
/* One block for each tracker, of one thread. */
KERNEL void float8_sync_kernel(struct sync_args args);

#endif
