/* Checks that librankfit's backends and NVML load. Sizing and launching need neither. */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/arithmetic.h"
#include "lib/doctor/checks.h"
#include "lib/doctor/isolated_call.h"
#include "lib/node/nvml.h"

static const struct backend {
    const char *name;
    const char *needs;
    const char *from_pip;
} backends[] = {
    {"nccl", "CUDA and NCCL 2.18 or later", " or install a PyTorch that brings that file"},
    {"mpi", "MPI", ""},
};

/* Finds the library that a program would get, or else the one installed with this command. */
static bool find_library(const void *given_folder, struct rf_message *path)
{
    const char *folder = given_folder;
    const char *const usual[] = {"librankfit.so.0", RF_LIBDIR "/librankfit.so.0"};
    const char *const given[] = {"librankfit.so.0", "librankfit.so"}; /* a wheel's has no number */
    char resolved[PATH_MAX];
    struct link_map *map;

    for (size_t i = 0; i < RF_COUNT_OF(usual); i++) {
        void *library = dlopen(folder[0] ? rf_path_of("%s/%s", folder, given[i]).text : usual[i],
                               RTLD_NOW | RTLD_LOCAL);

        if (library && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 &&
            realpath(map->l_name, resolved)) {
            rf_message_set(path, "%s", resolved);
            return true;
        }
    }
    return RF_FAIL(path, "%s", dlerror());
}

struct files {
    const char *library;
    struct rf_path module;
};

/* Loads it as librankfit does when a program starts. A backend's table begins with its version. */
static bool load_backend(const void *argument, struct rf_message *outcome)
{
    const struct files *files = argument;
    void *library = dlopen(files->library, RTLD_NOW | RTLD_LOCAL);
    void *symbol = library ? dlsym(library, "rankfit_version") : NULL;
    void *module = symbol ? dlopen(files->module.text, RTLD_NOW | RTLD_LOCAL) : NULL;
    const char *const *table = module ? dlsym(module, "rankfit_backend") : NULL;
    const char *(*version)(void);

    if (!table)
        return RF_FAIL(outcome, "%s", dlerror());
    memcpy(&version, &symbol, sizeof(symbol));
    return strcmp(*table, version()) == 0 ||
           RF_FAIL(outcome, "it is from librankfit %s, not %s", *table, version());
}

static void check_pmix(const struct rf_installation *machine, struct rf_findings *findings)
{
    struct rf_path path = rf_path_of("%s/mpi_pmix.so", machine->slurm_folder);

    if (machine->slurm_folder[0] && access(path.text, F_OK) != 0) {
        rf_find(
            findings, RF_WARNING, "no_pmix",
            "there is no %s, so Slurm cannot connect the ranks of the mpi backend under Open MPI",
            path.text);
        rf_fix(findings, "if anybody uses that backend, build Slurm with PMIx, or use MPICH "
                         "and MpiDefault=pmi2");
    }
}

static void check_backend(const struct rf_installation *machine, const char *library,
                          const struct backend *backend, struct rf_findings *findings)
{
    struct rf_path name = rf_path_of("librankfit-%s.so", backend->name);
    struct files files = {library, rf_path_from(library, name.text)};
    bool computes = machine->roles & RF_COMPUTE;
    struct rf_message outcome;

    if (access(files.module.text, F_OK) != 0) {
        rf_find(findings, RF_NOTE, backend->name, "%s is not installed", backend->name);
        rf_fix(findings, "to have it, build rankfit on a machine with %s", backend->needs);
    } else if (!rf_call_isolated(load_backend, &files, machine->timeout, &outcome)) {
        rf_find(findings, computes ? RF_WARNING : RF_NOTE, backend->name, "%s does not load: %s",
                backend->name, outcome.text);
        rf_fix(findings,
               "on compute nodes, put %s on LD_LIBRARY_PATH%s, and install %s with its library",
               backend->needs, RF_IS_WHEEL ? backend->from_pip : "", name.text);
    } else {
        rf_find(findings, RF_OK, backend->name, "%s loads (%s)", backend->name, files.module.text);
        if (computes && strcmp(backend->name, "mpi") == 0)
            check_pmix(machine, findings);
    }
}

static bool count_gpus(const void *unused, struct rf_message *outcome)
{
    uint32_t count;

    (void)unused;
    if (!rf_nvml_count_gpus(&count, outcome))
        return false;
    if (count)
        rf_message_set(outcome, "%u GPU%s", count, rf_plural(count));
    return true;
}

static void check_nvml(const struct rf_installation *machine, struct rf_findings *findings)
{
    struct rf_message outcome;

    if (!rf_call_isolated(count_gpus, NULL, machine->timeout, &outcome)) {
        rf_find(findings, RF_WARNING, "nvml", "NVML does not work: %s", outcome.text);
        rf_fix(findings, "mend NVIDIA's driver, until nvidia-smi works");
    } else if (outcome.text[0]) {
        rf_find(findings, RF_OK, "nvml", "NVML sees %s", outcome.text);
    } else {
        rf_find(findings, RF_NOTE, "nvml", "NVML sees no GPU, so reports lack GPU utilisation");
        rf_fix(findings, "on a node with NVIDIA's GPUs, install their driver");
    }
}

/* The folder that must hold librankfit, or "" if the loader is to look for it. */
static struct rf_path library_folder(const struct rf_installation *machine)
{
    if (machine->library_folder)
        return rf_path_of("%s", machine->library_folder);
    return RF_IS_WHEEL ? rf_wheel_path("rankfit") : (struct rf_path){""};
}

void rf_check_backends(struct rf_installation *machine, struct rf_findings *findings)
{
    struct rf_path folder = library_folder(machine);
    struct rf_message library;

    if (!(machine->roles & RF_SUBMITS) && !folder.text[0])
        return;
    if (rf_call_isolated(find_library, folder.text, machine->timeout, &library)) {
        for (size_t i = 0; i < RF_COUNT_OF(backends); i++)
            check_backend(machine, library.text, &backends[i], findings);
    } else {
        rf_find(findings, folder.text[0] ? RF_ERROR : RF_NOTE, "no_library",
                "librankfit does not load: %s", library.text);
        rf_fix(findings, "%s",
               RF_IS_WHEEL
                   ? "install rankfit-slurm again"
                   : "if programs use it, install it; name a Python package's with --library");
    }
    if (machine->roles & RF_COMPUTE)
        check_nvml(machine, findings);
}
