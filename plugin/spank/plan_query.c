#include "plugin/spank/plan_query.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/job/cpus_flag.h"
#include "lib/job/raised_step.h"
#include "lib/job/world_step.h"
#include "lib/node/process.h"
#include "planner/ranks/encoding.h"
#include "planner/ranks/rank_environment.h"
#include "plugin/protocol.h"
#include "plugin/spank/options.h"
#include "plugin/spank/restart.h"

/* Together they outlast the time for which job_submit asks for a retry. */
enum {
    MOST_QUESTIONS = 40,
    QUESTION_PAUSE = 300000 /* microseconds */
};

static bool answered;

bool rf_plan_query_was_answered(void)
{
    return answered;
}

/* Returns the child's output, with `*answer` pointing into it if job_submit replied. */
static char *ask(const struct rf_command_line *line, bool is_srun, char **answer)
{
    bool per_node = is_srun && !rf_options_keep_tasks() && rf_step_makes_launchers_job(line);
    char launcher[] = "--ntasks-per-node=1", nothing[] = "";
    /* Either keeps a controller without our plugin from granting the job. */
    char srun_guard[] = "--test-only", salloc_guard[] = "--hold --immediate";
    char *output = rf_restart_as_child(line, per_node ? launcher : nothing,
                                       is_srun ? srun_guard : salloc_guard);

    *answer = output ? strstr(output, ": " RF_ANSWER_PREFIX) : NULL;
    if (*answer) {
        **answer = '\0';
        *answer += strlen(": ");
        (*answer)[strcspn(*answer, "\n")] = '\0';
    }
    return output;
}

/* The child has shown job_submit's lines as errors, and the real submission will get none. */
static void repeat_messages(const char *output)
{
    for (const char *at = output; (at = strstr(at, "error: rankfit: "));) {
        at += strlen("error: ");
        slurm_info("%.*s", (int)strcspn(at, "\n"), at);
    }
}

static void drop_replaced_flags(struct rf_command_line *line, struct rf_variables *variables)
{
    rf_step_drop_gpu_binding(line);
    rf_command_line_remove(line, RF_FLAG_TASKS_PER_GPU);
    rf_command_line_remove(line, RF_FLAG_TASKS_PER_TRES);
    rf_environment_without_replaced_flags(variables);
    rf_variables_unset(variables, "SALLOC_CPUS_PER_GPU");
    rf_variables_unset(variables, "SALLOC_GPUS_PER_TASK");
    rf_variables_unset(variables, "SALLOC_GPU_BIND");
}

/* The plan may have named a type, and Slurm refuses steps whose GPUs have none beside it. */
static void write_gpu_type(const struct rf_plan *plan, const char *gpus_per_node,
                           struct rf_srun_call *call)
{
    const char *colon = strchr(gpus_per_node, ':');

    if (colon && RF_HAS_FLAG(call->line, RF_FLAG_GPUS))
        rf_text_add(&call->overrides, " --gpus=%.*s:%u", (int)(colon - gpus_per_node),
                    gpus_per_node, rf_plan_gpus(plan));
    if (colon && RF_HAS_FLAG(call->line, RF_FLAG_GPUS_PER_NODE))
        rf_text_add(&call->overrides, " --gpus-per-node=%s", gpus_per_node);
}

static void write_layout(const struct rf_plan *plan, const struct rf_answer *answer,
                         struct rf_srun_call *call)
{
    struct rf_text *flags = &call->overrides;

    drop_replaced_flags(call->line, call->variables);
    rf_srun_replace_cpus_per_task(call, plan->cpus_per_task);
    rf_text_add(flags, " --partition=%s --nodes=%u --ntasks=%u --ntasks-per-node=%u",
                answer->partitions, plan->layout.grid.nodes, rf_plan_tasks(plan),
                plan->layout.tasks_per_node);
    write_gpu_type(plan, answer->gpus_per_node, call);
    if (!plan->request.is_search) {
        rf_text_add(flags, " --dp-world-sizes=");
        rf_request_write_worlds(&plan->request, ',', flags);
    }
}

/* `text` is job_submit's answer, and `output` what came before it. */
static bool restart_as_answered(struct rf_command_line *line, bool is_srun, const char *text,
                                const char *output)
{
    struct rf_answer answer;
    struct rf_plan plan;
    struct rf_srun_call call = rf_restart_call(
        line, RF_TEXT(32), RF_TEXT(sizeof(answer.partitions) + RF_ENCODED_PLAN_SIZE));

    if (!rf_decode(&rf_answer_format, text, &answer) ||
        (answer.partitions[0] && !rf_plan_decode(text, &plan))) {
        /* A job that asks for no worlds would run without rankfit too, so it is not refused. */
        (rf_options_keep_tasks() ? slurm_info : slurm_error)("rankfit: " RF_CONTROLLER_MISMATCH);
        return rf_options_keep_tasks();
    }
    /* Without a plan the job goes in as it is, and Slurm shows the refusal or the advice. */
    if (!answer.partitions[0])
        return true;
    /* If it is refused now, the user does not wait in the queue for that. */
    if (is_srun && !rf_step_accepts_launcher(&plan, plan.layout.tasks_per_node, line->command,
                                             &call.message)) {
        slurm_error("rankfit: %s", call.message.text);
        return false;
    }
    if (!RF_HAS_FLAG(line, RF_FLAG_QUIET))
        repeat_messages(output);
    rf_text_add(&call.overrides, "--dp-workers=%u", plan.request.training.workers);
    if (plan.keeps_tasks)
        rf_raised_job_write_flags(&plan, &call, is_srun);
    else
        write_layout(&plan, &answer, &call);
    if (is_srun && !plan.keeps_tasks)
        rf_step_write_mpi_flag(&call);
    return rf_restart(line, call.defaults.data, call.overrides.data, text);
}

static bool should_ask_again(const char *text)
{
    struct rf_answer answer;

    return rf_decode(&rf_answer_format, text, &answer) && answer.should_retry;
}

static bool fetch_plan_and_restart(struct rf_command_line *line, bool is_srun)
{
    char *text, *output = ask(line, is_srun, &text);
    bool accepted;

    for (int tries = 1; tries < MOST_QUESTIONS && should_ask_again(text); tries++) {
        free(output);
        usleep(QUESTION_PAUSE);
        output = ask(line, is_srun, &text);
    }
    if (!output && errno == ENOMEM)
        return rf_refuse_for_memory();
    answered = text != NULL;
    accepted = !text || restart_as_answered(line, is_srun, text, output);
    free(output);
    return accepted;
}

/* `handover` is job_submit's answer, a space and the plan. */
static bool submit_as_answered(spank_t spank, const char *handover, bool is_srun)
{
    struct rf_span encoded_plan = rf_span_of(handover), word;
    char answer[sizeof(struct rf_answer) + 128];
    struct rf_variables variables;
    struct rf_plan plan;

    if (!rf_span_next(&encoded_plan, " ", &word) || !rf_span_copy(word, answer, sizeof(answer)) ||
        !rf_plan_decode(encoded_plan.at, &plan))
        return true;
    answered = true;
    spank_job_control_setenv(spank, RF_CONTROL_ANSWER, answer, 1);
    variables = (struct rf_variables){.inherited = environ};
    rf_variables_unset(&variables, RF_REQUEST_VARIABLE);
    rf_variables_set(&variables, RF_JOB_PLAN_VARIABLE, "%s", encoded_plan.at);
    if (!is_srun)
        rf_environment_of_script(&plan, false, &variables);
    return rf_process_apply(&variables) || rf_refuse_for_memory();
}

bool rf_plan_query_prepare(spank_t spank, struct rf_command_line *line, bool is_srun)
{
    const char *handover = rf_restart_handover();

    if (!handover)
        return RF_HAS_FLAG(line, RF_FLAG_TEST_ONLY) || fetch_plan_and_restart(line, is_srun);
    if (strcmp(handover, RF_HANDOVER_QUESTION) != 0)
        return submit_as_answered(spank, handover, is_srun);
    spank_job_control_setenv(spank, RF_CONTROL_QUESTION, "1", 1);
    return true;
}
