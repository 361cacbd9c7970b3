#include "plugin/spank/task.h"

#include <dlfcn.h>
#include <string.h>

#include "lib/job/task_setup.h"
#include "lib/node/apptainer.h"
#include "lib/node/probe_folder.h"
#include "lib/node/process.h"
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

static bool find_task(spank_t spank, struct rf_rank_setup *setup)
{
    struct rf_task *task = &setup->task;
    uint32_t count = 0;
    int local = 0;

    if (spank_get_item(spank, S_JOB_NODEID, &task->node) != ESPANK_SUCCESS ||
        spank_get_item(spank, S_TASK_ID, &local) != ESPANK_SUCCESS ||
        spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &count) != ESPANK_SUCCESS ||
        count > RF_MAX_GPUS_PER_NODE)
        return false;
    task->local_rank = (uint32_t)local;
    for (uint32_t i = 0; i < count; i++)
        if (spank_get_item(spank, S_JOB_LOCAL_TO_GLOBAL_ID, i, &task->ranks[i]) != ESPANK_SUCCESS)
            return false;
    return rf_task_fits_world(setup, count);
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
    struct rf_message warning = {RF_UNEVEN_TASKS_NOTICE};

    if (find_task(spank, setup)) {
        setup->bind = setup->launch.bind ? load_binding() : NULL;
        spank_get_item(spank, S_STEP_ALLOC_CORES, &setup->step_cores);
        warning = rf_task_enter_world(setup, variables, settings);
    }
    if (warning.text[0])
        slurm_spank_log("rankfit: %s", warning.text);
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
    if (is_batch)
        rf_task_set_script_variables(&plan, stored_plan, RF_SLURM_RELEASE, variables);
    else
        rf_environment_of_script(&plan, true, variables);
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
