#include "planner/ranks/monitor_settings.h"

struct rf_monitor_settings rf_monitor_settings_of(const struct rf_training *training)
{
    return (struct rf_monitor_settings){
        .role = RF_ROLE_TASK,
        .report = training->report,
        .local_count = 1,
        .loads = true,
        .start = RF_UNSET,
        .memory = RF_UNSET,
        .workers = training->workers,
        .rank_cpus = training->rank_cpus,
        .planned_cpus = RF_UNSET,
        .shortfall = RF_UNSET,
        .planned_gpus = RF_UNSET,
        .planned_ranks = RF_UNSET,
    };
}

void rf_monitor_settings_set_plan(struct rf_monitor_settings *settings, const struct rf_plan *plan)
{
    settings->planned_cpus = plan->cpus.total;
    settings->shortfall = plan->cpus.shortfall;
    settings->planned_gpus = rf_plan_gpus(plan);
    settings->planned_ranks = plan->keeps_tasks ? RF_UNSET : rf_request_ranks(&plan->request);
}

void rf_monitor_settings_set_task(struct rf_monitor_settings *settings,
                                  const struct rf_launch *launch, const struct rf_task *task)
{
    settings->rank = task->ranks[task->local_rank];
    settings->local_rank = task->local_rank;
    if (launch->for_launcher && rf_launch_ranks_per_node(launch) > 1)
        return;
    settings->role = RF_ROLE_RANK;
    settings->local_count = rf_launch_ranks_per_node(launch);
    settings->loads = rf_training_loads(&launch->training, launch->world_size, settings->rank);
}
