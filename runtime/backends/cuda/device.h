/* This module chooses the rank's GPU, and gives the core its memory and streams through the CUDA
 * runtime. The NCCL backend and the module of the float8 kernels are both built with it. */
#ifndef RANKFIT_CUDA_DEVICE_H
#define RANKFIT_CUDA_DEVICE_H

#include <cuda_runtime_api.h>

#include "backend.h"

/* Picks the GPU, makes it current, and says what is wrong if it cannot be used. */
rankfit_status device_choose(const struct launch *launch, int *device, struct failure *failure);

/* Makes it the calling thread's current device. */
rankfit_status device_use(int device, struct failure *failure);

/* Gives an error with CUDA's words for `code`, or OK. */
rankfit_status cuda_status(cudaError_t code, struct failure *failure);

extern const struct device_memory DEVICE_MEMORY;

#endif
