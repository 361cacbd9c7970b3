#include "plugin/spank/task.h"

#include <dlfcn.h>
#include <string.h>

#include "lib/node/apptainer.h"
#include "lib/node/probe_folder.h"
#include "lib/node/process.h"
#include "lib/node/rank_setup.h"
#include "planner/ranks/encoding.h"
#include "planner/ranks/rank_environment.h"
#include "plugin/protocol.h"
#include "plugin/slurm_release.h"
#include "plugin/spank/job_environment.h"
#include "plugin/spank/neighbours.h"
#include "plugin/spank/options.h"
#include "plugin/spank/pyxis.h"
#include "plugin/spank/size_warning.h"
#include "plugin/spank/task_monitor.h"
#include "plugin/spank/watching.h"

static bool find_task(spank_t spank, const struct rf_launch *launch, struct rf_task *task)
{
    uint32_t count = 0;
    int local = 0;

    if (spank_get_item(spank, S_JOB_NODEID, &task->node) != ESPANK_SUCCESS ||
        spank_get_item(spank, S_TASK_ID, &local) != ESPANK_SUCCESS ||
        spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &count) != ESPANK_SUCCESS ||
        count != (launch->for_launcher ? 1 : rf_launch_ranks_per_node(launch)) || local < 0 ||
        (uint32_t)local >= count)
        return false;
    task->local_rank = (uint32_t)local;
    for (uint32_t i = 0; i < count; i++)
        if (spank_get_item(spank, S_JOB_LOCAL_TO_GLOBAL_ID, i, &task->ranks[i]) != ESPANK_SUCCESS ||
            task->ranks[i] >= launch->world_size)
            return false;
    return true;
}

static void warn_of_hidden_gpus(const struct rf_launch *launch,
                                const struct rf_variables *variables)
{
    uint32_t visible =
        rf_visible_gpu_count(rf_variables_inherited(variables, "CUDA_VISIBLE_DEVICES"));

    if (visible && visible < rf_launch_ranks_per_node(launch))
        slurm_spank_log("rankfit: a rank sees %u of its node's %u GPUs, so LOCAL_RANK is no index "
                        "into them and NCCL cannot reach its peers; leave GPU flags off this srun",
                        visible, rf_launch_ranks_per_node(launch));
}

/* It is a module of its own, so that sbatch does not pay for loading hwloc. */
static rf_bind_task_function *load_binding(void)
{
    rf_bind_task_function *function = NULL;
    char path[PATH_MAX];
    void *module, *symbol;

    if (!rf_path_beside(rf_plugin_file(), "rankfit_bind.so", path))
        return NULL;
    module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    symbol = module ? dlsym(module, "rf_bind_task") : NULL;
    if (!symbol)
        slurm_spank_log("rankfit: ranks keep Slurm's binding; tell your admin: %s", dlerror());
    memcpy(&function, &symbol, sizeof(symbol));
    return function;
}

static void start_in_world(spank_t spank, struct rf_rank_setup *setup,
                           struct rf_variables *variables, struct rf_monitor_settings *settings)
{
    if (!find_task(spank, &setup->launch, &setup->task)) {
        slurm_spank_log("rankfit: the tasks do not lie evenly on the nodes, so this one gets no "
                        "RANK; leave out --distribution");
        return;
    }
    if (setup->task.node == 0 && setup->task.local_rank == 0)
        warn_of_hidden_gpus(&setup->launch, variables);
    setup->bind = setup->launch.bind ? load_binding() : NULL;
    spank_get_item(spank, S_STEP_ALLOC_CORES, &setup->step_cores);
    rf_rank_set_up(setup, variables, settings);
}

static void set_variables_of_flags(const struct rf_plan *plan, struct rf_variables *variables)
{
    rf_environment_of_flags(plan, variables);
    if (RF_CPUS_AMONG_RESOURCES[0])
        rf_variables_set(variables, "SLURM_TRES_PER_TASK", RF_CPUS_AMONG_RESOURCES "%u",
                         plan->cpus_per_task);
}

/* False if the task is not to be measured. */
static bool prepare(spank_t spank, bool is_batch, struct rf_variables *variables,
                    struct rf_monitor *monitor)
{
    const char *stored_plan = rf_variables_inherited(variables, RF_PLAN_VARIABLE);
    const char *options = rf_variables_inherited(variables, RF_REQUEST_VARIABLE);
    struct rf_rank_setup setup = {0};
    struct rf_message unused;
    struct rf_plan plan;

    if (!rf_plan_decode(stored_plan, &plan)) {
        rf_variables_unset(variables, RF_LOADER_VARIABLE);
        rf_request_init(&plan.request);
        rf_request_inherit(&plan.request, options, &unused);
        *monitor = rf_task_monitor(spank, &plan.request.training);
        monitor->settings.is_watched = !options;
        return (is_batch || !rf_variables_inherited(variables, RF_OWN_STEP_VARIABLE)) &&
               (options || rf_task_is_watched(spank));
    }
    *monitor = rf_task_monitor(spank, &plan.request.training);
    rf_monitor_settings_set_plan(&monitor->settings, &plan);
    rf_span_to_count(rf_span_of(rf_variables_inherited(variables, RF_START_VARIABLE)), UINT32_MAX,
                     &monitor->settings.start);
    if (!is_batch &&
        rf_launch_decode(rf_variables_inherited(variables, RF_LAUNCH_VARIABLE), &setup.launch)) {
        start_in_world(spank, &setup, variables, &monitor->settings);
        return true;
    }
    rf_variables_unset(variables, RF_REQUEST_VARIABLE);
    if (is_batch && !plan.keeps_tasks)
        set_variables_of_flags(&plan, variables);
    else if (is_batch && plan.cpus_before)
        rf_environment_of_raised_job(&plan, variables);
    rf_environment_of_script(&plan, true, variables);
    if (is_batch) {
        rf_environment_guard_script(&plan, variables);
        rf_variables_set(variables, RF_JOB_PLAN_VARIABLE, "%s", stored_plan);
    }
    return true;
}

/* Applies the changes, and starts `variables` afresh on the result. */
static void apply(spank_t spank, struct rf_variables *variables)
{
    for (size_t i = 0; i < variables->count; i++)
        rf_job_variable_put(spank, variables->changes[i].name, variables->changes[i].value);
    *variables = (struct rf_variables){.inherited = rf_job_environment(spank)};
}

bool rf_task_start(spank_t spank)
{
    struct rf_variables variables;
    struct rf_monitor monitor;
    char **command = NULL;
    uint32_t step = 0;
    bool is_batch, is_measured;
    int words;

    rf_pyxis_leave_container(spank);
    rf_size_warning_for_script(spank);
    spank_get_item(spank, S_JOB_STEPID, &step);
    is_batch = step == SLURM_BATCH_SCRIPT;
    if (!is_batch &&
        rf_span_is(rf_span_of(rf_job_variable(spank, RF_LAUNCH_VARIABLE)), RF_LAUNCH_REFUSED))
        return false;
    variables = (struct rf_variables){.inherited = rf_job_environment(spank)};
    rf_options_unset_inherited(&variables);
    /* A job may have been submitted without this plugin, as through slurmrestd. */
    if (is_batch && rf_variables_inherited(&variables, RF_MEASURED_VARIABLE))
        rf_variables_leave_job(&variables);
    is_measured = prepare(spank, is_batch, &variables, &monitor);
    apply(spank, &variables);
    if (is_measured) {
        rf_task_monitor_join(spank, monitor, &variables);
        apply(spank, &variables);
        rf_probe_place(rf_plugin_file(), &variables);
        apply(spank, &variables);
    }
    if (!rf_pyxis_return_to_container(spank))
        return false;
    variables = (struct rf_variables){.inherited = rf_job_environment(spank)};
    if (spank_get_item(spank, S_JOB_ARGV, &words, &command) == ESPANK_SUCCESS && command)
        rf_apptainer_prepare(command, false, &variables);
    apply(spank, &variables);
    return true;
}
