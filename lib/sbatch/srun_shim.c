#include "lib/sbatch/srun_shim.h"

#include <string.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/string_list.h"
#include "lib/job/raised_step.h"
#include "lib/job/submit_flags.h"
#include "lib/job/world_step.h"
#include "lib/node/process.h"
#include "lib/node/rendezvous.h"
#include "lib/sbatch/arguments.h"
#include "lib/sbatch/shims.h"
#include "lib/sbatch/step_context.h"
#include "planner/ranks/rank_environment.h"

#define JOB_NAME_VARIABLE "SLURM_RANKFIT_JOB_NAME"

static bool is_heterogeneous(const struct rf_command_line *line)
{
    return rf_submit_flags_is_heterogeneous(&(struct rf_submit_flags){RF_SRUN, .line = line});
}

static bool take_options(struct rf_step_context *context, struct rf_srun_call *call)
{
    const char *options[RF_OPTION_COUNT] = {0};
    struct rf_plan *plan = context->has_plan ? &context->plan : NULL;

    if (!rf_arguments_take_options(call->line, options, &call->message))
        return false;
    if (rf_options_are_given(options, plan == NULL))
        return rf_step_take_options(plan, options, &call->message);
    if (options[RF_OPTION_REPORT])
        rf_environment_of_options(options, call->variables);
    return true;
}

static bool shape(const struct rf_step_context *context, struct rf_srun_call *call)
{
    const struct rf_plan *plan = &context->plan;

    if (!context->has_plan)
        return true;
    if (!plan->keeps_tasks)
        rf_step_clean_environment(plan, call->line);
    call->variables->inherited = environ;
    if (context->is_changed || !rf_request_is_one_world(&plan->request) ||
        is_heterogeneous(call->line))
        return true;
    if (!plan->keeps_tasks)
        return rf_world_step_shape(plan, call);
    rf_raised_step_shape(plan, call);
    return true;
}

/* Shows a note, or keeps a refusal. */
static bool tell(bool accepted, struct rf_srun_call *call, rf_notify *notify)
{
    if (accepted && call->message.text[0])
        notify("%s", call->message.text);
    if (accepted)
        call->message.text[0] = '\0';
    return accepted;
}

/* srun itself reads the command of such a step, so its tasks are left to the prolog. */
static bool needs_own_command(const struct rf_command_line *line)
{
    return RF_HAS_FLAG(line, RF_FLAG_MULTI_PROG, RF_FLAG_BROADCAST) || getenv("SLURM_BCAST") ||
           is_heterogeneous(line);
}

void rf_srun_restore_job_name(void)
{
    const char *name = getenv(JOB_NAME_VARIABLE);

    if (name)
        setenv("SLURM_JOB_NAME", name, 1);
    unsetenv(JOB_NAME_VARIABLE);
}

/* sacct would show every step as rankfit. The name of an output file may hold the job's, as %x. */
static void name_step(const struct rf_command_line *line, struct rf_strings *words)
{
    const char *job_name = getenv("SLURM_JOB_NAME");

    for (int i = 1; i < line->flags_end; i++)
        if (strstr(line->argv[i], "%x"))
            return;
    if (!job_name || RF_HAS_FLAG(line, RF_FLAG_JOB_NAME))
        return;
    setenv(JOB_NAME_VARIABLE, job_name, 1);
    rf_strings_add(words, rf_format("--job-name=%s", basename(line->command[0])));
}

static struct rf_strings words_of(struct rf_srun_call *call, bool wraps)
{
    char **argv = rf_command_line_extend(call->line, call->defaults.data, call->overrides.data);
    struct rf_strings words = {0};
    char self[PATH_MAX];

    if (!argv)
        rf_out_of_memory();
    for (char **word = argv; *word; word++) {
        if (wraps && *word == call->line->command[0] && rf_process_program(self))
            RF_STRINGS_ADD(&words, self, "start-task");
        rf_strings_add_copy(&words, *word);
        if (wraps && word == argv)
            name_step(call->line, &words);
    }
    free(argv);
    return words;
}

static int start_srun(const struct rf_step_context *context, struct rf_srun_call *call,
                      struct rf_message *error)
{
    bool is_contained = rf_arguments_name_container(call->line);
    bool wraps = !is_contained && !needs_own_command(call->line);
    struct rf_strings words;
    int status;

    if (is_contained && call->runs_world) {
        rf_message_set(error, "without rankfit's plugins, srun cannot start ranks in a container; "
                              "use `rankfit run --container-image=IMAGE -- COMMAND`");
        return EXIT_FAILURE;
    }
    rf_step_context_write(context, call->variables);
    rf_step_context_set_prolog(call->variables, !wraps && !is_contained);
    /* The SPANK plugin may be there without job_submit, and then leaves the step alone. */
    if (wraps)
        rf_variables_set(call->variables, RF_OWN_STEP_VARIABLE, "1");
    rf_process_apply(call->variables);
    rf_rendezvous_hold_through_exec();
    words = words_of(call, wraps);
    status = rf_slurm_exec("srun", words.items, error);
    rf_strings_clear(&words);
    return status;
}

static int start_step(struct rf_step_context *context, struct rf_command_line *line,
                      rf_notify *notify, struct rf_message *error)
{
    struct rf_variables variables = {.inherited = environ};
    struct rf_srun_call call = {line, context->release, .variables = &variables,
                                .defaults = RF_TEXT(128), .overrides = RF_TEXT(128)};
    struct rf_allocation allocation;
    bool accepted;

    rf_step_context_ask(context, true, &allocation);
    call.needs_pmix = allocation.needs_pmix;
    context->wishes = rf_step_wishes_of(line, true);
    accepted = tell(take_options(context, &call), &call, notify) &&
               tell(shape(context, &call), &call, notify);
    if (accepted)
        rf_step_context_meet(context, &allocation);
    rf_allocation_clear(&allocation);
    *error = call.message;
    return accepted ? start_srun(context, &call, error) : EXIT_FAILURE;
}

int rf_srun_shim(int argc, char **argv, rf_notify *notify, struct rf_message *error)
{
    struct rf_step_context context;
    struct rf_command_line line;
    uint32_t typed_job;
    int status;

    if (getenv(RF_OWN_STEP_VARIABLE))
        return rf_slurm_exec("srun", argv, error);
    line = rf_arguments_split("srun", argc, argv);
    typed_job = rf_command_line_count(&line, RF_FLAG_JOB_ID);
    if (rf_step_context_read(&context) && (!typed_job || typed_job == context.job) &&
        line.command[0]) {
        status = start_step(&context, &line, notify, error);
    } else {
        rf_step_context_leave_job();
        status = rf_slurm_exec("srun", argv, error);
    }
    rf_command_line_free(&line);
    return status;
}
