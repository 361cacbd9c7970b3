#include "lib/node/rank_setup.h"

#include "planner/ranks/rank_environment.h"

void rf_rank_set_up(const struct rf_rank_setup *setup, struct rf_variables *variables,
                    struct rf_monitor_settings *settings)
{
    const struct rf_launch *launch = &setup->launch;
    const struct rf_task *task = &setup->task;
    const struct rf_step_facts step = {
        .task_masks = rf_variables_inherited(variables, "SLURM_CPU_BIND_LIST"),
        .cores =
            rf_variables_inherited(variables, "SLURM_THREADS_PER_CORE") ? NULL : setup->step_cores,
        .cpu_count = rf_variables_inherited(variables, "SLURM_CPUS_ON_NODE"),
    };

    if (setup->bind)
        setup->bind(launch, task, &step, variables);
    if (setup->by_command)
        rf_environment_of_task(launch, task, variables);
    else
        rf_environment_of_srun_task(launch, task, variables);
    /* A step would keep the job's count, though it has its own, and Lightning goes by it. */
    if (!setup->by_command && !launch->for_launcher)
        rf_variables_set(variables, "SLURM_NTASKS_PER_NODE", "%u",
                         rf_launch_ranks_per_node(launch));
    rf_environment_guard_task(launch, task, setup->by_command ? "rankfit" : "srun", variables);
    rf_monitor_settings_set_task(settings, launch, task);
}
