#include "lib/job/step_kind.h"

#include <stdlib.h>
#include <string.h>

#include "lib/job/world_step.h"
#include "lib/node/rendezvous.h"
#include "planner/ranks/launchers.h"

static bool is_binding(const char *value)
{
    struct rf_span rest = rf_span_of(value), word;
    uint32_t unused;

    while (rf_span_next(&rest, ",", &word))
        if (!rf_span_to_choice(word, "verbose|v|quiet|q", &unused))
            return true;
    return false;
}

static bool user_binds(const struct rf_command_line *line)
{
    /* SLURM_CPU_BIND beside SLURM_CPU_BIND_TYPE is an enclosing step's result, not a wish. */
    return is_binding(rf_command_line_find(line, RF_FLAG_CPU_BIND)) ||
           (is_binding(getenv("SLURM_CPU_BIND")) && !getenv("SLURM_CPU_BIND_TYPE"));
}

struct rf_step_wishes rf_step_wishes_of(const struct rf_command_line *line, bool in_job)
{
    return (struct rf_step_wishes){
        .makes_job = !in_job,
        .user_binds = user_binds(line),
        .tasks_typed = RF_HAS_FLAG(line, RF_FLAG_TASKS, RF_FLAG_TASKS_PER_NODE),
        .is_per_node = rf_command_line_count(line, RF_FLAG_TASKS_PER_NODE) == 1,
        .is_helper = in_job &&
                     (rf_command_line_count(line, RF_FLAG_TASKS) == 1 ||
                      rf_command_line_find(line, RF_FLAG_OVERLAP)) &&
                     !rf_launcher_in(line->command),
    };
}

static bool refuse_to_resize(const char *job, struct rf_message *message)
{
    return RF_FAIL(message,
                   "this job was %s, and srun cannot resize it; use "
                   "`rankfit run --dp-... -- COMMAND`",
                   job);
}

bool rf_step_take_options(struct rf_plan *plan, const char *const options[RF_OPTION_COUNT],
                          struct rf_message *message)
{
    struct rf_request changed;

    message->text[0] = '\0';
    if (!plan)
        return refuse_to_resize("not sized by --dp- options", message);
    changed = plan->request;
    if (!rf_request_set_all(&changed, options, message))
        return false;
    if (changed.is_search != plan->request.is_search ||
        !rf_request_same_worlds(&changed, &plan->request) ||
        (plan->keeps_tasks && (options[RF_OPTION_WORLD_SIZES] || options[RF_OPTION_SEARCH])))
        return refuse_to_resize("not sized for these worlds", message);
    if (!rf_request_check(&changed, message))
        return false;
    if (changed.auto_workers)
        rf_message_set(message, "--dp-workers=auto keeps the job's CPUs, which were sized for %u",
                       changed.training.workers);
    plan->request = changed;
    return true;
}

struct rf_message rf_plan_follow_job(struct rf_plan *plan, struct rf_job_now job)
{
    uint32_t nodes = plan->layout.grid.nodes, ranks = rf_request_ranks(&plan->request);
    struct rf_message change = {""};

    /* Fewer CPUs slow the ranks down, but leave them right. */
    if (job.cpus_per_task && (plan->keeps_tasks || job.cpus_per_task < plan->cpus_per_task))
        plan->cpus_per_task = job.cpus_per_task;
    if (plan->keeps_tasks || !rf_request_is_one_world(&plan->request))
        return change;
    if (job.nodes != nodes)
        change = rf_message_of("it has %u node%s, and its %u ranks were planned on %u", job.nodes,
                               rf_plural(job.nodes), ranks, nodes);
    else if (job.gpus_per_node < ranks / nodes)
        change = rf_message_of("it has %u GPU%s on each node, for %u ranks", job.gpus_per_node,
                               rf_plural(job.gpus_per_node), ranks / nodes);
    else
        return change;
    return rf_message_of("job %u was changed after it was planned: %s; submit it again, with "
                         "the --dp-world-sizes that you want",
                         job.id, change.text);
}

static void point_to_command(const struct rf_plan *plan, const struct rf_step_wishes *wishes,
                             struct rf_made_step step, struct rf_message *message)
{
    bool on_every_task =
        wishes->makes_job ||
        (!wishes->tasks_typed && step.tasks == step.nodes * plan->layout.tasks_per_node);

    if (!on_every_task || !step.command[0] || strcmp(basename(step.command[0]), "rankfit") == 0)
        return;
    if (plan->request.is_search)
        rf_message_set(message, "srun cannot start this job's search; inside sbatch or salloc, use "
                                "`rankfit search FILE`");
    else
        rf_message_set(message,
                       "srun cannot start this job's %u worlds; inside sbatch or salloc, "
                       "use `rankfit run -- COMMAND`",
                       plan->request.world_count);
}

enum rf_step_kind rf_step_judge(const struct rf_plan *plan, const char *change,
                                const struct rf_step_wishes *wishes, struct rf_made_step step,
                                struct rf_message *message)
{
    bool is_for_launcher;

    message->text[0] = '\0';
    if (change[0] && !wishes->is_helper) {
        rf_message_set(message, "%s", change);
        return RF_STEP_REFUSED;
    }
    if (plan->keeps_tasks || change[0] || step.nodes != plan->layout.grid.nodes)
        return RF_STEP_PLAIN;
    if (!rf_request_is_one_world(&plan->request)) {
        point_to_command(plan, wishes, step, message);
        return RF_STEP_PLAIN;
    }
    /* On one node, a task per node is also what `srun -n1 hostname` looks like. */
    is_for_launcher =
        step.tasks == step.nodes && (step.nodes > 1 || rf_plan_is_for_launcher(plan) ||
                                     wishes->is_per_node || rf_launcher_in(step.command));
    if (step.tasks != plan->request.world_sizes[0] && !is_for_launcher)
        return RF_STEP_PLAIN;
    return rf_step_accepts_launcher(plan, step.tasks / step.nodes, step.command, message)
               ? RF_STEP_WORLD
               : RF_STEP_REFUSED;
}

struct rf_launch rf_step_launch(const struct rf_plan *plan, const struct rf_step_wishes *wishes)
{
    return (struct rf_launch){
        .training = plan->request.training,
        .world_size = plan->request.world_sizes[0],
        .nodes = plan->layout.grid.nodes,
        .bind = !wishes->user_binds,
        .only_world = true,
        .address = RF_ONE_NODE_ADDRESS,
    };
}
