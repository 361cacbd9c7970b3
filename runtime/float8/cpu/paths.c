#include "paths.h"

const struct cpu_path *const CPU_PATHS[] = {
#ifdef __x86_64__
    &AVX512_PATH,
    &AVX2_PATH,
#endif
    &PORTABLE_PATH,
    NULL,
};

const struct cpu_path *find_cpu_path(const char *name)
{
    for (const struct cpu_path *const *path = CPU_PATHS; *path; path++)
        if ((!name || strcmp(name, (*path)->name) == 0) && (*path)->available())
            return *path;
    return NULL;
}
