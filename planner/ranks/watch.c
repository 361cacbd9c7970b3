#include "planner/ranks/watch.h"

struct rf_watch rf_watch_of(const struct rf_training *training)
{
    return (struct rf_watch){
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
    };
}

void rf_watch_set_plan(struct rf_watch *watch, const struct rf_plan *plan)
{
    watch->planned_cpus = plan->cpus.total;
    watch->shortfall = plan->cpus.shortfall;
    watch->planned_gpus = rf_plan_gpus(plan);
}

void rf_watch_set_task(struct rf_watch *watch, const struct rf_launch *launch,
                       const struct rf_task *task)
{
    watch->rank = task->ranks[task->local_rank];
    watch->local_rank = task->local_rank;
    if (launch->for_launcher && rf_launch_ranks_per_node(launch) > 1)
        return;
    watch->role = RF_ROLE_RANK;
    watch->local_count = rf_launch_ranks_per_node(launch);
    watch->loads = rf_training_loads(&launch->training, launch->world_size, watch->rank);
}
