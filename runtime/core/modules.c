#include "modules.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "error.h"

static char library_folder[PATH_MAX];

/* This runs at load time, as the path of the library may be relative, and programs change folder.
 */
__attribute__((constructor)) static void find_library_folder(void)
{
    Dl_info library;

    if (dladdr(library_folder, &library) && realpath(library.dli_fname, library_folder))
        *strrchr(library_folder, '/') = '\0';
    else
        library_folder[0] = '\0';
}

rankfit_status load_backend(const char *name, const struct backend **backend)
{
    bool is_nccl = strcmp(name, "nccl") == 0;
    const char *needs = is_nccl ? "CUDA and NCCL 2.18 or later" : "MPI";
    const char *otherwise = is_nccl ? ", or set RANKFIT_BACKEND=mpi to run on CPUs" : "";
    char path[PATH_MAX + 32];
    void *module;

    if (!is_nccl && strcmp(name, "mpi") != 0)
        return set_error(RANKFIT_ERROR_SETUP,
                         "there is no backend '%s'; RANKFIT_BACKEND takes nccl or mpi", name);
    snprintf(path, sizeof(path), "%s/librankfit-%s.so", library_folder, name);
    if (access(path, F_OK) != 0)
        return set_error(RANKFIT_ERROR_SETUP,
                         "the %s backend is not installed (no %s); build rankfit on a machine "
                         "with %s%s",
                         name, path, needs, otherwise);
    /* The module names NCCL and MPI by soname, so it gets the copies that are already loaded. */
    module = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!module)
        return set_error(
            RANKFIT_ERROR_SETUP, "the %s backend does not load (%s); put %s on LD_LIBRARY_PATH%s%s",
            name, dlerror(), needs,
            is_nccl ? ", or first import a PyTorch that brings that file" : "", otherwise);
    *backend = dlsym(module, "rankfit_backend");
    if (!*backend || strcmp((*backend)->version, RANKFIT_VERSION) != 0)
        return set_error(RANKFIT_ERROR_SETUP,
                         "%s is not from librankfit %s; install the library and its backends "
                         "together",
                         path, RANKFIT_VERSION);
    return RANKFIT_OK;
}

/* Threads may race here: the loader gives them all the same module. */
rankfit_status load_kernels(const char *symbol, const void *_Atomic *loaded)
{
    char path[PATH_MAX + 32];
    const char *const *table;
    void *module;

    if (*loaded)
        return RANKFIT_OK;
    snprintf(path, sizeof(path), "%s/librankfit-float8.so", library_folder);
    if (access(path, F_OK) != 0)
        return set_error(RANKFIT_ERROR_SETUP,
                         "the CUDA kernels are not installed (no %s); build rankfit on a machine "
                         "with nvcc, or keep the tensors on the host",
                         path);
    module = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!module)
        return set_error(RANKFIT_ERROR_SETUP,
                         "the CUDA kernels do not load (%s); put CUDA on LD_LIBRARY_PATH",
                         dlerror());
    table = dlsym(module, symbol);
    if (!table || strcmp(*table, RANKFIT_VERSION) != 0)
        return set_error(RANKFIT_ERROR_SETUP,
                         "%s is not from librankfit %s; install the library and its kernels "
                         "together",
                         path, RANKFIT_VERSION);
    *loaded = table;
    return RANKFIT_OK;
}
