/* The loops over a tensor are compiled once for each instruction set, and each such set of loops is
 * a path. All paths give the same results, and one is chosen when the program runs. */
#ifndef RANKFIT_FLOAT8_PATHS_H
#define RANKFIT_FLOAT8_PATHS_H

#include "args.h"

/* For loops that are written once, and compiled for each type that their callers name. */
#define SPECIALISED static inline __attribute__((always_inline))

enum {
    CACHE_LINE = 64,
    PREFETCH_BYTES = 4096
};

struct cpu_path {
    const char *name;
    bool (*available)(void);
    /* Returns the amax of the values, or 0 for none. It ignores `amax` and `unless`. */
    amax_bits (*encode)(const struct encode_args *args);
    void (*decode)(const struct decode_args *args);
};

extern const struct cpu_path PORTABLE_PATH;
extern const struct cpu_path AVX2_PATH;
extern const struct cpu_path AVX512_PATH;

/* This lists the paths of this build, fastest first, and ends with NULL. */
extern const struct cpu_path *const CPU_PATHS[];

/* Returns the fastest path that the CPU has, or with `name` that path. NULL if it cannot run. */
const struct cpu_path *find_cpu_path(const char *name);

#endif
