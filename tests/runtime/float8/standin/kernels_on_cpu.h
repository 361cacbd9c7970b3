/* A stand-in for a GPU's threads: the source of the float8 kernels, compiled as C. */
#ifndef RANKFIT_TESTS_KERNELS_ON_CPU_H
#define RANKFIT_TESTS_KERNELS_ON_CPU_H

#include <stddef.h>

struct kernel {
    const char *name;
    size_t args_bytes;
    /* Turns the arguments' device pointers into those of the bytes behind them. */
    void (*reach)(void *args, int device);
    void (*run_thread)(const void *args);
};

/* NULL for an unknown name. */
const struct kernel *find_kernel(const char *name);

void run_grid(const struct kernel *kernel, const void *args, unsigned blocks, unsigned threads);

#endif
