#include "lib/job/task_setup.h"

#include "lib/job/release.h"
#include "lib/node/report_settings.h"
#include "planner/ranks/encoding.h"
#include "planner/ranks/rank_environment.h"

bool rf_task_fits_world(const struct rf_rank_setup *setup, uint32_t count)
{
    const struct rf_launch *launch = &setup->launch;
    bool fits = count == (launch->for_launcher ? 1 : rf_launch_ranks_per_node(launch)) &&
                setup->task.local_rank < count;

    for (uint32_t i = 0; fits && i < count; i++)
        fits = setup->task.ranks[i] < launch->world_size;
    return fits;
}

struct rf_message rf_task_enter_world(const struct rf_rank_setup *setup,
                                      struct rf_variables *variables,
                                      struct rf_monitor_settings *settings)
{
    uint32_t ranks = rf_launch_ranks_per_node(&setup->launch);
    uint32_t visible =
        rf_visible_gpu_count(rf_variables_inherited(variables, "CUDA_VISIBLE_DEVICES"));

    rf_rank_set_up(setup, variables, settings);
    if (setup->task.node || setup->task.local_rank || !visible || visible >= ranks)
        return (struct rf_message){""};
    return rf_message_of("a rank sees %u of its node's %u GPUs, so LOCAL_RANK is no index "
                         "into them and NCCL cannot reach its peers; leave GPU flags off this srun",
                         visible, ranks);
}

void rf_task_set_script_variables(const struct rf_plan *plan, const char *encoded, uint32_t release,
                                  struct rf_variables *variables)
{
    const char *among_resources = rf_release_cpus_among_resources(release);

    if (!plan->keeps_tasks)
        rf_environment_of_flags(plan, variables);
    else if (plan->cpus_before)
        rf_environment_of_raised_job(plan, variables);
    if (!plan->keeps_tasks && among_resources[0])
        rf_variables_set(variables, "SLURM_TRES_PER_TASK", "%s%u", among_resources,
                         plan->cpus_per_task);
    rf_environment_of_script(plan, true, variables);
    rf_environment_guard_script(plan, variables);
    rf_variables_set(variables, RF_JOB_PLAN_VARIABLE, "%s", encoded);
}

struct rf_message rf_task_join_monitor(struct rf_monitor monitor, const char *neighbour,
                                       bool begins_job, struct rf_variables *variables,
                                       char folder[PATH_MAX])
{
    struct rf_message notice = {""};
    char program[PATH_MAX];

    folder[0] = '\0';
    monitor.command = (char *const[]){program, NULL};
    monitor.settings.report = rf_report_mode_of(monitor.settings.report, variables);
    if (monitor.settings.report == RF_REPORT_NONE)
        rf_variables_unset_records(variables);
    else if (rf_monitor_find(neighbour, program))
        rf_monitor_join(&monitor, variables->inherited, folder);
    else if (monitor.settings.role == RF_ROLE_SCRIPT)
        rf_message_set(&notice, "this job gets no report; ask your admin to install %s", program);

    if (folder[0] && folder[0] != '/') {
        if (begins_job)
            rf_message_set(&notice, RF_NO_REPORT_NOTICE, folder);
        folder[0] = '\0';
    }
    return monitor.settings.is_watched ? (struct rf_message){""} : notice;
}
