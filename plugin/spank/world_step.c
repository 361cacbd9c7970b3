#include "plugin/spank/world_step.h"

#include <slurm/spank.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/arithmetic.h"
#include "lib/node/process.h"
#include "planner/ranks/launchers.h"
#include "planner/ranks/rank_environment.h"
#include "plugin/slurm_release.h"
#include "plugin/spank/cpus_flag.h"
#include "plugin/spank/options.h"
#include "plugin/spank/restart.h"

static bool inherits_plans_tasks(const struct rf_plan *plan)
{
    return !getenv("SLURM_NTASKS") ||
           rf_count_in_environment("SLURM_NTASKS") == rf_plan_tasks(plan);
}

void rf_step_clean_environment(const struct rf_plan *plan)
{
    struct rf_variables variables = {.inherited = environ};
    struct rf_command_line line;

    rf_environment_without_replaced_flags(&variables);
    /* srun would rather ignore --ntasks-per-node than the job's task count, which it can derive. */
    if (rf_command_line_read(&line, 0) && rf_command_line_count(&line, RF_FLAG_TASKS_PER_NODE) &&
        inherits_plans_tasks(plan)) {
        rf_variables_unset(&variables, "SLURM_NTASKS");
        rf_variables_unset(&variables, "SLURM_NPROCS");
    }
    rf_command_line_free(&line);
    rf_process_apply(&variables);
}

void rf_step_write_mpi_flag(const struct rf_command_line *line, struct rf_text *flags)
{
    const char *type = getenv("SLURM_MPI_TYPE");

    if (!type && &slurm_conf)
        type = slurm_conf.mpi_default;
    if (rf_process_wants_mpi() && !rf_command_line_find(line, RF_FLAG_MPI) &&
        (!type || strcmp(type, "none") == 0))
        rf_text_add(flags, " --mpi=pmix");
}

/* A launcher starts the ranks itself, and the user of a --pty shell will. */
static bool wants_task_per_node(const struct rf_command_line *line)
{
    return rf_launcher_in(line->command) || rf_command_line_find(line, RF_FLAG_PTY);
}

bool rf_step_makes_launchers_job(const struct rf_command_line *line)
{
    return !rf_options_keep_tasks() && wants_task_per_node(line) &&
           !RF_HAS_FLAG(line, RF_FLAG_TASKS, RF_FLAG_GPUS_PER_TASK, RF_FLAG_TASKS_PER_GPU);
}

/* The tasks per node of a step that runs the training, or 0 for a helper. */
static uint32_t training_tasks_per_node(const struct rf_plan *plan,
                                        const struct rf_command_line *line)
{
    uint32_t nodes = plan->layout.grid.nodes, ranks = plan->request.world_sizes[0] / nodes;
    uint32_t typed_nodes = rf_command_line_count(line, RF_FLAG_NODES);
    uint32_t tasks = rf_command_line_count(line, RF_FLAG_TASKS);
    uint32_t typed = rf_command_line_count(line, RF_FLAG_TASKS_PER_NODE), per_node = typed;
    bool launcher = wants_task_per_node(line);

    if ((typed_nodes && typed_nodes != nodes) || tasks % nodes ||
        rf_command_line_find(line, RF_FLAG_INTERACTIVE))
        return 0;
    if (tasks)
        per_node = tasks / nodes;
    else if (!per_node && inherits_plans_tasks(plan))
        per_node = launcher ? 1 : plan->layout.tasks_per_node;
    if (per_node == 1 && nodes == 1 && !launcher && typed != 1 && !rf_plan_is_for_launcher(plan))
        return 0;
    return per_node == 1 || per_node == ranks ? per_node : 0;
}

static void write_cpus(const struct rf_plan *plan, struct rf_command_line *line, uint32_t per_node,
                       struct rf_text *flags)
{
    uint32_t planned = rf_round_down(rf_plan_task_cpus(plan) / per_node, plan->cpus_per_core);
    uint32_t typed = rf_srun_typed_cpus_per_task(line);
    bool reshaped = per_node != plan->layout.tasks_per_node;
    bool is_inherited = RF_STEPS_INHERIT_CPUS && !typed &&
                        rf_count_in_environment("SLURM_CPUS_PER_TASK") == planned &&
                        !rf_command_line_find(line, RF_FLAG_CPUS_PER_GPU);

    /* A task per node with few CPUs is more likely staging data than launching ranks. */
    if (planned == 0 || typed >= planned || is_inherited ||
        rf_command_line_find(line, RF_FLAG_OVERLAP) ||
        (typed && reshaped && !rf_launcher_in(line->command)))
        return;
    if (typed && !rf_command_line_find(line, RF_FLAG_QUIET))
        slurm_info("rankfit: --cpus-per-task raised from %u to %u", typed, planned);
    rf_srun_replace_cpus_per_task(line, planned, flags);
}

void rf_step_drop_gpu_binding(struct rf_command_line *line)
{
    const char *binding = rf_command_line_find(line, RF_FLAG_TRES_BIND);

    rf_command_line_remove(line, RF_FLAG_GPUS_PER_TASK);
    rf_command_line_remove(line, RF_FLAG_GPU_BIND);
    if (binding && strstr(binding, "gpu"))
        rf_command_line_remove(line, RF_FLAG_TRES_BIND);
}

bool rf_world_step_shape(const struct rf_plan *plan, struct rf_command_line *line)
{
    uint32_t per_node = training_tasks_per_node(plan, line);
    struct rf_text defaults = RF_TEXT(128);
    struct rf_text overrides = RF_TEXT(64);
    int argc = line->argc;

    if (per_node == 0 || rf_restart_handover())
        return true;
    if (!rf_step_accepts_launcher(plan, per_node, line->command, false))
        return false;
    if (per_node != plan->layout.tasks_per_node)
        rf_text_add(&defaults, " --ntasks=%u --ntasks-per-node=%u",
                    per_node * plan->layout.grid.nodes, per_node);
    if (per_node > 1 || plan->request.world_sizes[0] == plan->layout.grid.nodes)
        rf_step_write_mpi_flag(line, &defaults);
    write_cpus(plan, line, per_node, &overrides);
    rf_step_drop_gpu_binding(line);
    if (defaults.length == 0 && overrides.length == 0 && line->argc == argc)
        return true;
    return rf_restart(line, defaults.data, overrides.data, "shaped");
}

bool rf_step_accepts_launcher(const struct rf_plan *plan, uint32_t tasks_per_node,
                              char *const *command, bool show_warning)
{
    const char *launcher = rf_launcher_in(command);
    uint32_t nodes = plan->layout.grid.nodes;
    struct rf_message message;
    enum rf_launcher_fit fit;

    if (!launcher || plan->keeps_tasks || !rf_request_is_one_world(&plan->request) ||
        plan->request.training.no_variables)
        return true;
    if (tasks_per_node > 1) {
        slurm_error("rankfit: this would start %s %u times on each node, and it starts the "
                    "ranks itself; use --ntasks-per-node=1, or leave %s out",
                    launcher, tasks_per_node, launcher);
        return false;
    }
    fit = rf_launcher_check(command, nodes, plan->request.world_sizes[0] / nodes, &message);
    if (fit == RF_LAUNCHER_CONFLICTS)
        slurm_error("rankfit: %s", message.text);
    else if (fit == RF_LAUNCHER_OVERRIDES && show_warning)
        slurm_info("rankfit: %s", message.text);
    return fit != RF_LAUNCHER_CONFLICTS;
}
