#include "lib/job/world_step.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/arithmetic.h"
#include "lib/job/cpus_flag.h"
#include "lib/job/release.h"
#include "lib/node/process.h"
#include "planner/ranks/launchers.h"
#include "planner/ranks/rank_environment.h"

static bool inherits_plans_tasks(const struct rf_plan *plan)
{
    return !getenv("SLURM_NTASKS") ||
           rf_count_in_environment("SLURM_NTASKS") == rf_plan_tasks(plan);
}

void rf_step_clean_environment(const struct rf_plan *plan, const struct rf_command_line *line)
{
    struct rf_variables variables = {.inherited = environ};

    rf_environment_without_replaced_flags(&variables);
    /* srun would rather ignore --ntasks-per-node than the job's task count, which it can derive. */
    if (rf_command_line_count(line, RF_FLAG_TASKS_PER_NODE) && inherits_plans_tasks(plan)) {
        rf_variables_unset(&variables, "SLURM_NTASKS");
        rf_variables_unset(&variables, "SLURM_NPROCS");
    }
    rf_process_apply(&variables);
}

void rf_step_write_mpi_flag(struct rf_srun_call *call)
{
    if (call->needs_pmix && !rf_command_line_find(call->line, RF_FLAG_MPI))
        rf_text_add(&call->defaults, " --mpi=pmix");
}

/* A launcher starts the ranks itself, and the user of a --pty shell will. */
static bool wants_task_per_node(const struct rf_command_line *line)
{
    return rf_launcher_in(line->command) || rf_command_line_find(line, RF_FLAG_PTY);
}

bool rf_step_makes_launchers_job(const struct rf_command_line *line)
{
    return wants_task_per_node(line) &&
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

static void write_cpus(const struct rf_plan *plan, struct rf_srun_call *call, uint32_t per_node)
{
    const struct rf_command_line *line = call->line;
    uint32_t planned = rf_round_down(rf_plan_task_cpus(plan) / per_node, plan->cpus_per_core);
    uint32_t typed = rf_srun_typed_cpus_per_task(line);
    bool reshaped = per_node != plan->layout.tasks_per_node;
    bool is_inherited = rf_release_steps_inherit_cpus(call->release) && !typed &&
                        rf_count_in_environment("SLURM_CPUS_PER_TASK") == planned &&
                        !rf_command_line_find(line, RF_FLAG_CPUS_PER_GPU);

    /* A task per node with few CPUs is more likely staging data than launching ranks. */
    if (planned == 0 || typed >= planned || is_inherited ||
        rf_command_line_find(line, RF_FLAG_OVERLAP) ||
        (typed && reshaped && !rf_launcher_in(line->command)))
        return;
    if (typed && !rf_command_line_find(line, RF_FLAG_QUIET))
        rf_message_set(&call->message, "--cpus-per-task raised from %u to %u", typed, planned);
    rf_srun_replace_cpus_per_task(call, planned);
}

void rf_step_drop_gpu_binding(struct rf_command_line *line)
{
    const char *binding = rf_command_line_find(line, RF_FLAG_TRES_BIND);

    rf_command_line_remove(line, RF_FLAG_GPUS_PER_TASK);
    rf_command_line_remove(line, RF_FLAG_GPU_BIND);
    if (binding && strstr(binding, "gpu"))
        rf_command_line_remove(line, RF_FLAG_TRES_BIND);
}

bool rf_world_step_shape(const struct rf_plan *plan, struct rf_srun_call *call)
{
    struct rf_command_line *line = call->line;
    uint32_t per_node = training_tasks_per_node(plan, line);
    int argc = line->argc;

    call->runs_world = per_node > 0;
    if (!call->runs_world)
        return true;
    if (!rf_step_accepts_launcher(plan, per_node, line->command, &call->message))
        return false;
    call->message.text[0] = '\0'; /* A warning waits until the step has been made. */
    if (per_node != plan->layout.tasks_per_node)
        rf_text_add(&call->defaults, " --ntasks=%u --ntasks-per-node=%u",
                    per_node * plan->layout.grid.nodes, per_node);
    if (per_node > 1 || plan->request.world_sizes[0] == plan->layout.grid.nodes)
        rf_step_write_mpi_flag(call);
    write_cpus(plan, call, per_node);
    rf_step_drop_gpu_binding(line);
    call->is_changed |= call->defaults.length || line->argc != argc;
    return true;
}

bool rf_step_accepts_launcher(const struct rf_plan *plan, uint32_t tasks_per_node,
                              char *const *command, struct rf_message *message)
{
    const char *launcher = rf_launcher_in(command);
    uint32_t nodes = plan->layout.grid.nodes;

    message->text[0] = '\0';
    if (!launcher || plan->keeps_tasks || !rf_request_is_one_world(&plan->request) ||
        plan->request.training.no_variables)
        return true;
    if (tasks_per_node > 1)
        return RF_FAIL(message,
                       "this would start %s %u times on each node, and it starts the "
                       "ranks itself; use --ntasks-per-node=1, or leave %s out",
                       launcher, tasks_per_node, launcher);
    return rf_launcher_check(command, nodes, plan->request.world_sizes[0] / nodes, message) !=
           RF_LAUNCHER_CONFLICTS;
}
