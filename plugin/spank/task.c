#include "plugin/spank/task.h"

#include "lib/node/probe_folder.h"
#include "planner/ranks/encoding.h"
#include "planner/ranks/rank_environment.h"
#include "plugin/protocol.h"
#include "plugin/slurm_release.h"
#include "plugin/spank/neighbours.h"
#include "plugin/spank/options.h"
#include "plugin/spank/task_binding.h"
#include "plugin/spank/task_monitor.h"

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

static const char *probe_folder(char buffer[PATH_MAX])
{
    char neighbour[PATH_MAX] = "";

    rf_plugin_neighbour(RF_PROBE_NAME, neighbour);
    return rf_probe_folder(neighbour, buffer);
}

static void start_in_world(spank_t spank, const struct rf_launch *launch,
                           struct rf_variables *variables, struct rf_monitor_settings *watch)
{
    struct rf_task task = {0};
    char probe[PATH_MAX];

    if (!find_task(spank, launch, &task)) {
        slurm_spank_log("rankfit: the tasks do not lie evenly on the nodes, so this one gets no "
                        "RANK; leave out --distribution");
        return;
    }
    if (task.node == 0 && task.local_rank == 0)
        warn_of_hidden_gpus(launch, variables);
    rf_environment_of_srun_task(launch, &task, variables);
    /* A step would keep the job's count, though it has its own, and Lightning goes by it. */
    if (!launch->for_launcher)
        rf_variables_set_count(variables, "SLURM_NTASKS_PER_NODE",
                               rf_launch_ranks_per_node(launch));
    rf_environment_guard_task(launch, &task, "srun", probe_folder(probe), variables);
    rf_monitor_settings_set_task(watch, launch, &task);
    if (launch->bind)
        rf_task_bind(spank, launch, &task, variables);
}

static void set_variables_of_flags(const struct rf_plan *plan, struct rf_variables *variables)
{
    char buffer[32];
    struct rf_text resources = rf_text_in(buffer, sizeof(buffer));

    rf_environment_of_flags(plan, variables);
    if (!RF_CPUS_AMONG_RESOURCES[0])
        return;
    rf_text_add(&resources, RF_CPUS_AMONG_RESOURCES "%u", plan->cpus_per_task);
    rf_variables_set(variables, "SLURM_TRES_PER_TASK", rf_span_of(buffer));
}

/* False if the task is not to be measured. */
static bool prepare(spank_t spank, bool is_batch, struct rf_variables *variables,
                    struct rf_monitor_settings *watch)
{
    const char *options = rf_variables_inherited(variables, RF_REQUEST_VARIABLE);
    struct rf_message unused;
    struct rf_launch launch;
    struct rf_plan plan;
    char probe[PATH_MAX];

    if (!rf_plan_decode(rf_variables_inherited(variables, RF_PLAN_VARIABLE), &plan)) {
        rf_request_init(&plan.request);
        rf_request_inherit(&plan.request, options, &unused);
        *watch = rf_task_watch(spank, &plan.request.training);
        return options && (is_batch || !rf_variables_inherited(variables, RF_OWN_STEP_VARIABLE));
    }
    *watch = rf_task_watch(spank, &plan.request.training);
    rf_monitor_settings_set_plan(watch, &plan);
    rf_span_to_count(rf_span_of(rf_variables_inherited(variables, RF_START_VARIABLE)), UINT32_MAX,
                     &watch->start);
    if (!is_batch &&
        rf_launch_decode(rf_variables_inherited(variables, RF_LAUNCH_VARIABLE), &launch)) {
        start_in_world(spank, &launch, variables, watch);
        return true;
    }
    rf_variables_unset(variables, RF_REQUEST_VARIABLE);
    if (is_batch && !plan.keeps_tasks)
        set_variables_of_flags(&plan, variables);
    else if (is_batch && plan.cpus_before)
        rf_environment_of_raised_job(&plan, variables);
    rf_environment_of_script(&plan, true, variables);
    if (is_batch)
        rf_environment_guard_script(&plan, probe_folder(probe), variables);
    return true;
}

bool rf_task_start(spank_t spank)
{
    struct rf_variables variables;
    struct rf_monitor_settings watch;
    char **environment = NULL;
    uint32_t step = 0;
    bool is_batch, is_measured;

    if (spank_get_item(spank, S_JOB_ENV, &environment) != ESPANK_SUCCESS || !environment ||
        spank_get_item(spank, S_JOB_STEPID, &step) != ESPANK_SUCCESS)
        return true;
    is_batch = step == SLURM_BATCH_SCRIPT;
    rf_variables_init(&variables, environment);
    if (!is_batch && rf_span_is(rf_span_of(rf_variables_inherited(&variables, RF_LAUNCH_VARIABLE)),
                                RF_LAUNCH_REFUSED))
        return false;
    rf_options_unset_carriers(&variables);
    is_measured = prepare(spank, is_batch, &variables, &watch);
    for (size_t i = 0; i < variables.count; i++) {
        if (variables.changes[i].value)
            spank_setenv(spank, variables.changes[i].name, variables.changes[i].value, 1);
        else
            spank_unsetenv(spank, variables.changes[i].name);
    }
    if (is_measured)
        rf_task_monitor_start(spank, &watch);
    return true;
}
