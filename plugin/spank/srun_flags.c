#include "plugin/spank/srun_flags.h"

#include <stdlib.h>

#include "lib/base/arithmetic.h"
#include "lib/node/process.h"
#include "plugin/slurm_release.h"
#include "plugin/spank/flags.h"
#include "plugin/spank/restart.h"

uint32_t rf_srun_typed_tasks_per_node(const struct rf_command_line *line)
{
    return rf_max(rf_command_line_count(line, RF_FLAG_TASKS_PER_NODE),
                  rf_command_line_count(line, RF_FLAG_TASKS_PER_NODE_ALIAS));
}

uint32_t rf_srun_typed_cpus_per_task(const struct rf_command_line *line)
{
    uint32_t count = rf_command_line_count(line, RF_FLAG_CPUS_PER_TASK);

    return count ? count : rf_count_in_environment("SRUN_CPUS_PER_TASK");
}

bool rf_srun_is_exact(const struct rf_command_line *line)
{
    return rf_command_line_find(line, RF_FLAG_EXACT) ||
           rf_command_line_find(line, RF_FLAG_EXCLUSIVE) || getenv("SLURM_EXACT") ||
           getenv("SLURM_EXCLUSIVE");
}

/* From 23.11 the variable repeats --cpus-per-task, before the task's other resources. */
static void drop_inherited_cpus(void)
{
    struct rf_span others = rf_span_of(getenv("SLURM_TRES_PER_TASK")), cpus;

    rf_restart_without("SLURM_CPUS_PER_TASK");
    if (rf_span_next(&others, ",", &cpus) && rf_span_skip(&cpus, RF_CPUS_AMONG_RESOURCES))
        rf_restart_with("SLURM_TRES_PER_TASK", others.at);
}

void rf_srun_replace_cpus_per_task(struct rf_command_line *line, uint32_t cpus,
                                   struct rf_text *flags)
{
    /* srun would take an earlier value for the job's, and warn that the step may never run. */
    rf_restart_without("SRUN_CPUS_PER_TASK");
    rf_command_line_remove(line, RF_FLAG_CPUS_PER_TASK);
    rf_command_line_remove(line, RF_FLAG_CPUS_PER_GPU);
    if (cpus)
        rf_text_add(flags, " --cpus-per-task=%u", cpus);
    else
        drop_inherited_cpus();
}
