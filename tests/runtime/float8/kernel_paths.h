/* The source of the CUDA kernels, run on the CPU as two more paths: "sm_90" with the conversions of
 * cuda_fp8.h, and "sm_80" without. No GPU is used. */
#ifndef RANKFIT_TESTS_KERNEL_PATHS_H
#define RANKFIT_TESTS_KERNEL_PATHS_H

#include "paths.h"

/* It ends with NULL. */
extern const struct cpu_path *const KERNEL_PATHS[];

/* Holds the kernels' short division against the true one, for each significand of a code and every
 * `stride`th of a scale. Within the ordinary scales, the exponents change no rounding. */
void check_division(uint32_t stride);

#endif
