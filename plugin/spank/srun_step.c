#include "plugin/spank/srun_step.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/node/process.h"
#include "lib/node/rendezvous.h"
#include "planner/ranks/encoding.h"
#include "planner/ranks/launchers.h"
#include "planner/ranks/probe_variables.h"
#include "planner/ranks/rank_environment.h"
#include "plugin/protocol.h"
#include "plugin/slurm_release.h"
#include "plugin/spank/advice.h"
#include "plugin/spank/job_lookup.h"
#include "plugin/spank/options.h"
#include "plugin/spank/plan_query.h"
#include "plugin/spank/raised_step.h"
#include "plugin/spank/report_closing.h"
#include "plugin/spank/restart.h"
#include "plugin/spank/world_step.h"

static struct rf_job_info job;
static struct {
    bool left_alone; /* The rankfit command has started it. */
    bool marked;     /* The environment is that of a job with a plan. */
    bool makes_job;
    bool user_binds;
    bool tasks_typed;
    bool is_per_node; /* --ntasks-per-node=1 */
    bool is_helper;   /* by its flags alone, whatever the job has become */
} step;

/* The environment's plan is of the job that srun runs in or makes, not of one named by --jobid. */
static void look_up(uint32_t id)
{
    bool is_own = step.makes_job || id == rf_count_in_environment("SLURM_JOB_ID");

    rf_job_look_up(&job, id, is_own ? getenv(RF_JOB_PLAN_VARIABLE) : NULL);
}

/* A step in another job has no part in this one's report. */
static void enter_job(uint32_t id)
{
    struct rf_variables variables = {.inherited = environ};

    if (id != rf_count_in_environment("SLURM_JOB_ID"))
        rf_variables_leave_job(&variables);
    rf_process_apply(&variables);
    look_up(id);
}

void rf_step_start(void)
{
    uint32_t id = rf_count_in_environment("SLURM_JOB_ID");

    step.marked = getenv(RF_EXPORTED_VARIABLE) != NULL;
    /* An environment that Slurm made and we did not mark is a plain job's: spare the controller
     * the question. One with a job id alone comes from ssh or from the user, and could be either.
     */
    if (id && getenv("SLURM_JOB_NUM_NODES") && !step.marked)
        job.id = id;
    step.left_alone = getenv(RF_OWN_STEP_VARIABLE) != NULL;
    if (step.left_alone || !id)
        return;
    look_up(id);
    if (job.has_plan && !job.plan.keeps_tasks)
        rf_step_clean_environment(&job.plan);
}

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

/* On a step, options can change what the ranks are told, but not the job's size. */
static bool apply_step_options(void)
{
    struct rf_request *planned = &job.plan.request, changed = *planned;
    struct rf_message error;

    rf_options_apply(&changed);
    if (!job.has_plan || changed.is_search != planned->is_search ||
        !rf_request_same_worlds(&changed, planned) ||
        (job.plan.keeps_tasks && !rf_options_keep_tasks())) {
        slurm_error("rankfit: this job was %s, and srun cannot resize it; use "
                    "`rankfit run --dp-... -- COMMAND`",
                    job.has_plan ? "not sized for these worlds" : "not sized by --dp- options");
        return false;
    }
    if (!rf_request_check(&changed, &error)) {
        slurm_error("rankfit: %s", error.text);
        return false;
    }
    if (changed.auto_workers)
        slurm_info("rankfit: --dp-workers=auto keeps the job's CPUs, which were sized for %u",
                   changed.training.workers);
    *planned = changed;
    return true;
}

/* A step may choose how it is measured, in any job. */
static void apply_report_option(void)
{
    struct rf_variables variables = {.inherited = environ};

    if (job.has_plan)
        job.plan.request.training.report = rf_options_request().training.report;
    else
        rf_options_export(&variables);
    rf_process_apply(&variables);
}

bool rf_step_options_parsed(struct rf_command_line *line, bool in_job)
{
    uint32_t typed_job = rf_command_line_count(line, RF_FLAG_JOB_ID);

    step.makes_job = !in_job;
    step.user_binds = user_binds(line);
    step.tasks_typed = RF_HAS_FLAG(line, RF_FLAG_TASKS, RF_FLAG_TASKS_PER_NODE);
    step.is_per_node = rf_command_line_count(line, RF_FLAG_TASKS_PER_NODE) == 1;
    step.is_helper = in_job &&
                     (rf_command_line_count(line, RF_FLAG_TASKS) == 1 ||
                      rf_command_line_find(line, RF_FLAG_OVERLAP)) &&
                     !rf_launcher_in(line->command);
    if (!in_job || step.left_alone)
        return true;
    if (typed_job)
        enter_job(typed_job);
    if (rf_options_given() && !apply_step_options())
        return false;
    if (rf_options_value(RF_OPTION_REPORT))
        apply_report_option();
    /* A plain `srun --jobid` from outside is someone looking in on the job. */
    if (!job.has_plan || job.change.text[0] || !rf_request_is_one_world(&job.plan.request) ||
        !getenv("SLURM_JOB_NUM_NODES"))
        return true;
    return (job.plan.keeps_tasks ? rf_raised_step_shape : rf_world_step_shape)(&job.plan, line);
}

static bool announce_world(uint32_t step_id, bool for_launcher, struct rf_variables *variables)
{
    const struct rf_plan *plan = &job.plan;
    struct rf_launch launch = {
        .training = plan->request.training,
        .world_size = plan->request.world_sizes[0],
        .nodes = plan->layout.grid.nodes,
        .for_launcher = for_launcher,
        .bind = !step.user_binds,
        .only_world = true,
        .address = RF_ONE_NODE_ADDRESS,
    };
    struct rf_text text = RF_TEXT(RF_ENCODED_LAUNCH_SIZE);
    struct rf_message message;

    if (!rf_rendezvous_reserve(plan->ports, job.id, step_id, &launch, &message)) {
        slurm_error("rankfit: %s", message.text);
        return false;
    }
    if (launch.nodes > 1)
        rf_job_first_address(&job, launch.address);
    if (rf_environment_pins_threads(environ, &message))
        slurm_info("rankfit: %s", message.text);
    rf_launch_encode(&launch, &text);
    rf_variables_set(variables, RF_LAUNCH_VARIABLE, "%s", text.data);
    return true;
}

/* The step that Slurm made, not the flags, decides whether its tasks are a world. */
static bool announce_if_world(spank_t spank, struct rf_variables *variables)
{
    const struct rf_plan *plan = &job.plan;
    uint32_t id = 0, nodes = 0, tasks = 0;
    char **command = NULL;
    int argc;

    spank_get_item(spank, S_JOB_STEPID, &id);
    spank_get_item(spank, S_JOB_NNODES, &nodes);
    spank_get_item(spank, S_JOB_TOTAL_TASK_COUNT, &tasks);
    spank_get_item(spank, S_JOB_ARGV, &argc, &command);
    if (id == SLURM_INTERACTIVE_STEP || plan->keeps_tasks || !command)
        return true;
    if (job.change.text[0] && !step.is_helper) {
        slurm_error("rankfit: job %u was changed after it was planned: %s; submit it again, with "
                    "the --dp-world-sizes that you want",
                    job.id, job.change.text);
        return false;
    }
    if (job.change.text[0] || nodes != plan->layout.grid.nodes)
        return true;
    if (!rf_request_is_one_world(&plan->request)) {
        bool on_every_task =
            step.makes_job || (!step.tasks_typed && tasks == nodes * plan->layout.tasks_per_node);
        bool needs_hint =
            on_every_task && command[0] && strcmp(basename(command[0]), "rankfit") != 0;

        if (needs_hint && plan->request.is_search)
            slurm_info("rankfit: srun cannot start this job's search; inside sbatch or salloc, use "
                       "`rankfit search FILE`");
        else if (needs_hint)
            slurm_info("rankfit: srun cannot start this job's %u worlds; inside sbatch or salloc, "
                       "use `rankfit run -- COMMAND`",
                       plan->request.world_count);
        return true;
    }
    /* On one node, a task per node is also what `srun -n1 hostname` looks like. */
    if (tasks == plan->request.world_sizes[0] ||
        (tasks == nodes && (nodes > 1 || rf_plan_is_for_launcher(plan) || step.is_per_node ||
                            rf_launcher_in(command))))
        return rf_step_accepts_launcher(plan, tasks / nodes, command, true) &&
               announce_world(id, tasks == nodes, variables);
    return true;
}

/* Returns false after printing a refusal. */
static bool announce(spank_t spank, struct rf_variables *variables)
{
    struct rf_text plan = RF_TEXT(RF_ENCODED_PLAN_SIZE);
    uint32_t id = 0;

    if (step.left_alone || (step.makes_job && !rf_options_given()) ||
        spank_get_item(spank, S_JOB_ID, &id) != ESPANK_SUCCESS)
        return true;
    look_up(id);
    if (job.id != id && (step.makes_job || step.marked)) {
        slurm_error("rankfit: the controller did not give the plan of job %u; try again", id);
        return false;
    }
    if (step.makes_job && job.has_plan && !rf_restart_handover()) {
        slurm_error("rankfit: the controller gave no plan in time to shape the step; try again");
        return false;
    }
    if (step.makes_job && !job.has_plan && !rf_plan_query_was_answered() && !rf_advice_was_given())
        slurm_info("rankfit: the --dp- options had no effect; "
                   "ask your admin to add rankfit to JobSubmitPlugins");
    if (!job.has_plan)
        return true;
    rf_plan_encode(&job.plan, &plan);
    rf_variables_set(variables, RF_PLAN_VARIABLE, "%s", plan.data);
    rf_variables_set(variables, RF_START_VARIABLE, "%u", job.start);
    return announce_if_world(spank, variables);
}

bool rf_step_created(spank_t spank)
{
    struct rf_variables variables = {.inherited = environ};

    if (announce(spank, &variables) && (rf_process_apply(&variables) || rf_refuse_for_memory()))
        return true;
    rf_variables_set(&variables, RF_LAUNCH_VARIABLE, RF_LAUNCH_REFUSED);
    return rf_process_apply(&variables);
}
