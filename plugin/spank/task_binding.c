#include "plugin/spank/task_binding.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>

#include "lib/node/step_binding.h"
#include "plugin/spank/neighbours.h"

/* Beside this plugin. It is a module of its own so that sbatch does not pay for loading hwloc. */
static const char binding_module[] = "rankfit_bind.so";

static rf_bind_task_function *load_binding(void)
{
    rf_bind_task_function *function = NULL;
    char path[PATH_MAX];
    void *module, *symbol;

    if (!rf_plugin_neighbour(binding_module, path))
        return NULL;
    module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    symbol = module ? dlsym(module, "rf_bind_task") : NULL;
    if (!symbol)
        slurm_spank_log("rankfit: ranks keep Slurm's binding; tell your admin: %s", dlerror());
    memcpy(&function, &symbol, sizeof(symbol));
    return function;
}

void rf_task_bind(spank_t spank, const struct rf_launch *launch, const struct rf_task *task,
                  const struct rf_variables *variables)
{
    rf_bind_task_function *bind = load_binding();
    struct rf_step_facts step = {
        .task_masks = rf_variables_inherited(variables, "SLURM_CPU_BIND_LIST"),
        .cpu_count = rf_variables_inherited(variables, "SLURM_CPUS_ON_NODE"),
    };

    if (!rf_variables_inherited(variables, "SLURM_THREADS_PER_CORE"))
        spank_get_item(spank, S_STEP_ALLOC_CORES, &step.cores);
    if (bind)
        bind(launch, task, &step, rf_variables_inherited(variables, "CUDA_VISIBLE_DEVICES"));
}
