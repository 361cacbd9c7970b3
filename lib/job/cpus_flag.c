#include "lib/job/cpus_flag.h"

#include <stdlib.h>

#include "lib/job/release.h"
#include "lib/node/process.h"

uint32_t rf_srun_typed_cpus_per_task(const struct rf_command_line *line)
{
    uint32_t count = rf_command_line_count(line, RF_FLAG_CPUS_PER_TASK);

    return count ? count : rf_count_in_environment("SRUN_CPUS_PER_TASK");
}

/* From 23.11 the variable repeats --cpus-per-task, before the task's other resources. */
void rf_variables_drop_cpus_per_task(struct rf_variables *next, uint32_t release)
{
    struct rf_span others = rf_span_of(getenv("SLURM_TRES_PER_TASK")), cpus;

    rf_variables_unset(next, "SLURM_CPUS_PER_TASK");
    /* srun may have set it since it started, and the next one would do that again. */
    if (!rf_variables_inherited(next, "SLURM_TRES_PER_TASK") ||
        !rf_span_next(&others, ",", &cpus) ||
        !rf_span_skip(&cpus, rf_release_cpus_among_resources(release)))
        return;
    if (others.at)
        rf_variables_set(next, "SLURM_TRES_PER_TASK", "%s", others.at);
    else
        rf_variables_unset(next, "SLURM_TRES_PER_TASK");
}

void rf_srun_replace_cpus_per_task(struct rf_srun_call *call, uint32_t cpus)
{
    /* srun would take an earlier value for the job's, and warn that the step may never run. */
    rf_variables_unset(call->variables, "SRUN_CPUS_PER_TASK");
    rf_command_line_remove(call->line, RF_FLAG_CPUS_PER_TASK);
    rf_command_line_remove(call->line, RF_FLAG_CPUS_PER_GPU);
    if (cpus)
        rf_text_add(&call->overrides, " --cpus-per-task=%u", cpus);
    else
        rf_variables_drop_cpus_per_task(call->variables, call->release);
    call->is_changed = true;
}
