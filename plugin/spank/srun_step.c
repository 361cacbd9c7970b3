#include "plugin/spank/srun_step.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/job/raised_step.h"
#include "lib/job/step_kind.h"
#include "lib/job/world_step.h"
#include "lib/node/process.h"
#include "lib/node/rendezvous.h"
#include "planner/ranks/encoding.h"
#include "planner/ranks/probe_variables.h"
#include "planner/ranks/rank_environment.h"
#include "plugin/protocol.h"
#include "plugin/slurm_release.h"
#include "plugin/spank/advice.h"
#include "plugin/spank/job_lookup.h"
#include "plugin/spank/options.h"
#include "plugin/spank/plan_query.h"
#include "plugin/spank/report_closing.h"
#include "plugin/spank/restart.h"

static struct rf_job_info job;
static struct {
    bool left_alone; /* The rankfit command has started it. */
    bool marked;     /* The environment is that of a job with a plan. */
    struct rf_step_wishes wishes;
} step;

/* The environment's plan is of the job that srun runs in or makes, not of one named by --jobid. */
static void look_up(uint32_t id)
{
    bool is_own = step.wishes.makes_job || id == rf_count_in_environment("SLURM_JOB_ID");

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
    if (job.has_plan && !job.plan.keeps_tasks) {
        struct rf_command_line line;

        rf_command_line_read(&line, 0);
        rf_step_clean_environment(&job.plan, &line);
        rf_command_line_free(&line);
    }
}

/* Shows a note, or a refusal. */
static bool tell(bool accepted, const struct rf_message *message)
{
    if (message->text[0])
        (accepted ? slurm_info : slurm_error)("rankfit: %s", message->text);
    return accepted;
}

static bool shape(struct rf_command_line *line)
{
    struct rf_srun_call call = rf_restart_call(line, RF_TEXT(128), RF_TEXT(128));

    if (job.plan.keeps_tasks)
        rf_raised_step_shape(&job.plan, &call);
    else if (!tell(rf_world_step_shape(&job.plan, &call), &call.message))
        return false;
    return !call.is_changed || rf_restart(line, call.defaults.data, call.overrides.data, "shaped");
}

/* A step may choose how it is measured, in any job. */
static void apply_report_option(void)
{
    struct rf_variables variables = {.inherited = environ};

    if (job.has_plan)
        job.plan.request.training.report = rf_options_request().training.report;
    else
        rf_environment_of_options(rf_options_values(), &variables);
    rf_process_apply(&variables);
}

bool rf_step_options_parsed(struct rf_command_line *line, bool in_job)
{
    uint32_t typed_job = rf_command_line_count(line, RF_FLAG_JOB_ID);
    struct rf_message message;

    step.wishes = rf_step_wishes_of(line, in_job);
    if (!in_job || step.left_alone)
        return true;
    if (typed_job)
        enter_job(typed_job);
    if (rf_options_given() &&
        !tell(rf_step_take_options(job.has_plan ? &job.plan : NULL, rf_options_values(), &message),
              &message))
        return false;
    if (rf_options_value(RF_OPTION_REPORT))
        apply_report_option();
    /* A plain `srun --jobid` from outside is someone looking in on the job. */
    if (!job.has_plan || job.change.text[0] || !rf_request_is_one_world(&job.plan.request) ||
        !getenv("SLURM_JOB_NUM_NODES"))
        return true;
    return rf_restart_handover() || shape(line);
}

static bool announce_world(uint32_t step_id, bool for_launcher, struct rf_variables *variables)
{
    const struct rf_plan *plan = &job.plan;
    struct rf_launch launch = rf_step_launch(plan, &step.wishes);
    struct rf_text text = RF_TEXT(RF_ENCODED_LAUNCH_SIZE);
    struct rf_message message;

    launch.for_launcher = for_launcher;
    if (!rf_rendezvous_reserve(plan->ports, job.id, step_id, &launch, &message))
        return tell(false, &message);
    if (launch.nodes > 1)
        rf_job_first_address(&job, launch.address);
    if (rf_environment_pins_threads(environ, &message))
        slurm_info("rankfit: %s", message.text);
    rf_launch_encode(&launch, &text);
    rf_variables_set(variables, RF_LAUNCH_VARIABLE, "%s", text.data);
    return true;
}

static bool announce_if_world(spank_t spank, struct rf_variables *variables)
{
    struct rf_made_step made = {0};
    struct rf_message message;
    enum rf_step_kind kind;
    uint32_t id = 0;
    int argc;

    spank_get_item(spank, S_JOB_STEPID, &id);
    spank_get_item(spank, S_JOB_NNODES, &made.nodes);
    spank_get_item(spank, S_JOB_TOTAL_TASK_COUNT, &made.tasks);
    spank_get_item(spank, S_JOB_ARGV, &argc, &made.command);
    if (id == SLURM_INTERACTIVE_STEP || !made.command)
        return true;
    kind = rf_step_judge(&job.plan, job.change.text, &step.wishes, made, &message);
    return tell(kind != RF_STEP_REFUSED, &message) &&
           (kind != RF_STEP_WORLD || announce_world(id, made.tasks == made.nodes, variables));
}

/* Returns false after printing a refusal. */
static bool announce(spank_t spank, struct rf_variables *variables)
{
    struct rf_text plan = RF_TEXT(RF_ENCODED_PLAN_SIZE);
    uint32_t id = 0;

    if (step.left_alone || (step.wishes.makes_job && !rf_options_given()) ||
        spank_get_item(spank, S_JOB_ID, &id) != ESPANK_SUCCESS)
        return true;
    look_up(id);
    if (job.id != id && (step.wishes.makes_job || step.marked)) {
        slurm_error("rankfit: the controller did not give the plan of job %u; try again", id);
        return false;
    }
    if (step.wishes.makes_job && job.has_plan && !rf_restart_handover()) {
        slurm_error("rankfit: the controller gave no plan in time to shape the step; try again");
        return false;
    }
    if (step.wishes.makes_job && !job.has_plan && !rf_plan_query_was_answered() &&
        !rf_advice_was_given())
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
