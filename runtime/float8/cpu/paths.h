/* The loops over a tensor, once for each instruction set. All give the same results. */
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
    /* Returns the amax of the values, or 0 for none. It ignores the job's `amax` and `unless`. */
    amax_bits (*encode)(const struct encode_args *args);
    void (*decode)(const struct decode_args *args);
};

extern const struct cpu_path PORTABLE_PATH;
extern const struct cpu_path AVX2_PATH;
extern const struct cpu_path AVX512_PATH;

/* Those of this build, fastest first, then NULL. */
extern const struct cpu_path *const CPU_PATHS[];

/* The fastest that the CPU has, of those called `name` unless that is NULL. Else NULL. */
const struct cpu_path *find_cpu_path(const char *name);

#endif
