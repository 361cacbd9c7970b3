/* A stand-in for a GPU's threads: the source of the float8 kernels, compiled as C. */
#ifndef RANKFIT_TESTS_KERNELS_ON_CPU_H
#define RANKFIT_TESTS_KERNELS_ON_CPU_H

#include <stdbool.h>
#include <stddef.h>

/* Whether the kernels take the way of sm_89 and later, or that of older GPUs. */
extern bool has_float8_conversions;

struct kernel {
    const char *name;
    size_t args_bytes;
    void (*run_thread)(const void *args);
};

/* NULL for an unknown name. */
const struct kernel *find_kernel(const char *name);

void run_grid(const struct kernel *kernel, const void *args, unsigned blocks, unsigned threads);

#endif
