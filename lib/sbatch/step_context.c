#include "lib/sbatch/step_context.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/arithmetic.h"
#include "lib/base/clock.h"
#include "lib/job/submit_flags.h"
#include "lib/node/process.h"
#include "lib/node/rendezvous.h"
#include "lib/sbatch/batch_script.h"
#include "lib/sbatch/shims.h"
#include "lib/slurm/scontrol.h"
#include "planner/ranks/encoding.h"

#define CONTEXT_VARIABLE "SLURM_RANKFIT_STEP"
#define TROUBLE_VARIABLE "SLURM_RANKFIT_TROUBLE"

#define FIELD(member) #member, offsetof(struct rf_step_context, member)

static const struct rf_count_field fields[] = {
    {FIELD(job), RF_REQUIRED, 1, UINT32_MAX},
    {FIELD(release), 0, 0, UINT32_MAX},
    {FIELD(start), RF_UNSET, 0, UINT32_MAX},
    {FIELD(memory), RF_UNSET, 0, UINT32_MAX},
    {FIELD(wishes.user_binds), 0, 0, 1},
    {FIELD(wishes.tasks_typed), 0, 0, 1},
    {FIELD(wishes.is_per_node), 0, 0, 1},
    {FIELD(wishes.is_helper), 0, 0, 1},
    {FIELD(is_changed), 0, 0, 1},
    {0},
};

static const struct rf_format format = {"rankfit-step:1", fields, NULL};

struct rf_step_context rf_step_context_of_script(void)
{
    uint32_t memory = rf_count_in_environment("SLURM_MEM_PER_NODE");

    if (!memory)
        memory = rf_product(rf_count_in_environment("SLURM_MEM_PER_CPU"),
                            rf_count_in_environment("SLURM_CPUS_ON_NODE"));
    if (!memory && rf_span_to_mebibytes(rf_span_of(getenv("SLURM_MEM_PER_GPU")), &memory))
        memory = rf_product(memory, rf_count_in_environment("SLURM_GPUS_ON_NODE"));
    return (struct rf_step_context){
        .job = rf_count_in_environment("SLURM_JOB_ID"),
        .release = rf_slurm_release(),
        .start = (uint32_t)rf_now(),
        .memory = memory ? memory : RF_UNSET,
    };
}

/* This spares the controller a question for each task of most arrays. */
static bool must_ask(const struct rf_plan *plan, bool for_step)
{
    return plan->keeps_tasks ? for_step && plan->cpus_before
                             : rf_request_is_one_world(&plan->request);
}

void rf_step_context_ask(struct rf_step_context *context, bool for_step,
                         struct rf_allocation *allocation)
{
    struct rf_message error;

    context->has_plan = rf_plan_decode(getenv(RF_JOB_PLAN_VARIABLE), &context->plan);
    context->has_launch = false;
    context->is_changed = false;
    context->trouble.text[0] = '\0';
    *allocation = (struct rf_allocation){0};
    if (!context->has_plan || !must_ask(&context->plan, for_step) ||
        !rf_allocation_read(context->job, allocation, &error))
        return;
    /* Slurm shows 1 for a job that was raised by CPUs per GPU alone. */
    if (context->plan.keeps_tasks && allocation->cpus_per_task == 1)
        allocation->cpus_per_task = 0;
    context->trouble = rf_plan_follow_job(
        &context->plan, (struct rf_job_now){context->job, allocation->node_count,
                                            allocation->gpus_per_node, allocation->cpus_per_task});
    context->is_changed = context->trouble.text[0] != '\0';
}

void rf_step_context_meet(struct rf_step_context *context, const struct rf_allocation *allocation)
{
    const struct rf_plan *plan = &context->plan;
    struct rf_launch *launch = &context->launch;

    if (!context->has_plan || plan->keeps_tasks || !rf_request_is_one_world(&plan->request) ||
        context->is_changed)
        return;
    *launch = rf_step_launch(plan, &context->wishes);
    if (launch->nodes > 1 && !allocation->node_count) {
        rf_message_set(&context->trouble,
                       "the controller did not give the nodes of job %u; try again", context->job);
        return;
    }
    if (launch->nodes > 1)
        memcpy(launch->address, allocation->names[0].address, RF_HOST_SIZE);
    context->has_launch =
        rf_rendezvous_reserve(plan->ports, context->job, 0, launch, &context->trouble);
}

void rf_step_context_write(const struct rf_step_context *context, struct rf_variables *variables)
{
    struct rf_text text = RF_TEXT(RF_ENCODED_PLAN_SIZE + 2 * RF_ENCODED_LAUNCH_SIZE);

    rf_encode(&format, context, &text);
    rf_text_add(&text, " ");
    if (context->has_plan)
        rf_plan_encode(&context->plan, &text);
    rf_text_add(&text, " ");
    if (context->has_launch)
        rf_launch_encode(&context->launch, &text);
    rf_variables_set(variables, CONTEXT_VARIABLE, "%s", text.data);
    if (context->trouble.text[0])
        rf_variables_set(variables, TROUBLE_VARIABLE, "%s", context->trouble.text);
    else
        rf_variables_unset(variables, TROUBLE_VARIABLE);
}

bool rf_step_context_read(struct rf_step_context *context)
{
    const char *text = getenv(CONTEXT_VARIABLE), *trouble = getenv(TROUBLE_VARIABLE);

    *context = (struct rf_step_context){.trouble = rf_message_of("%s", trouble ? trouble : "")};
    context->has_plan = rf_plan_decode(text, &context->plan);
    context->has_launch = rf_launch_decode(text, &context->launch);
    return rf_decode(&format, text, context) &&
           context->job == rf_count_in_environment("SLURM_JOB_ID");
}

void rf_step_context_set_prolog(struct rf_variables *variables, bool is_on)
{
    char self[PATH_MAX];

    if (!is_on)
        rf_variables_withdraw_prolog(variables);
    else if (!rf_variables_inherited(variables, RF_PROLOG_VARIABLE) && rf_process_program(self))
        rf_variables_set(variables, RF_PROLOG_VARIABLE, "%s", self);
}

bool rf_is_task_prolog(void)
{
    return rf_span_is(rf_span_of(getenv("SLURM_SCRIPT_CONTEXT")), "prolog_task") &&
           rf_variables_have_our_prolog(&(struct rf_variables){.inherited = environ});
}

void rf_step_context_leave_job(void)
{
    struct rf_variables variables = {.inherited = environ};

    rf_variables_unset(&variables, CONTEXT_VARIABLE);
    rf_variables_unset(&variables, TROUBLE_VARIABLE);
    rf_variables_unset(&variables, RF_REQUEST_VARIABLE);
    rf_variables_unset(&variables, RF_SCRIPT_PATH_VARIABLE);
    rf_variables_withdraw_prolog(&variables);
    rf_variables_for_new_job(&variables);
    rf_variables_withdraw(&variables);
    rf_process_apply(&variables);
    rf_shims_withdraw(&variables);
    rf_process_apply(&variables);
}
