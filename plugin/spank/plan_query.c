#include "plugin/spank/plan_query.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/arithmetic.h"
#include "lib/node/process.h"
#include "planner/ranks/encoding.h"
#include "planner/ranks/rank_environment.h"
#include "plugin/protocol.h"
#include "plugin/spank/flags.h"
#include "plugin/spank/options.h"
#include "plugin/spank/raised_step.h"
#include "plugin/spank/restart.h"
#include "plugin/spank/srun_flags.h"
#include "plugin/spank/world_step.h"

#define QUESTION "question"

struct answer {
    char partitions[RF_MAX_LISTED_PARTITIONS * RF_NAME_SIZE];
    char control[RF_NAME_SIZE + 16];
    struct rf_plan plan;
};

static bool answered;

bool rf_plan_query_was_answered(void)
{
    return answered;
}

static bool read_answer(const char *text, struct answer *answer)
{
    struct rf_span rest = rf_span_trim(rf_span_of(text)), partitions, control;

    return rf_span_next(&rest, " ", &partitions) && rf_span_next(&rest, " ", &control) &&
           rf_span_copy(partitions, answer->partitions, sizeof(answer->partitions)) &&
           rf_span_copy(control, answer->control, sizeof(answer->control)) &&
           rf_plan_decode(rest.at, &answer->plan);
}

/* Returns the probe's output, with `*answer` pointing into it if job_submit replied. */
static char *ask(const struct rf_command_line *line, bool is_srun, char **answer)
{
    bool per_node = is_srun && rf_step_makes_launchers_job(line);
    char launcher[] = "--ntasks-per-node=1", nothing[] = "";
    /* Either keeps a controller without our plugin from granting the job. */
    char srun_guard[] = "--test-only", salloc_guard[] = "--hold --immediate";
    char *output = rf_restart_aside(line, per_node ? launcher : nothing,
                                    is_srun ? srun_guard : salloc_guard, QUESTION);

    *answer = output ? strstr(output, ": " RF_ANSWER_PREFIX) : NULL;
    if (*answer) {
        **answer = '\0';
        *answer += strlen(": " RF_ANSWER_PREFIX);
        (*answer)[strcspn(*answer, "\n")] = '\0';
    }
    return output;
}

/* The probe printed these as errors, and the real submission will be quiet. */
static void repeat_messages(const char *output)
{
    for (const char *at = output; (at = strstr(at, "error: rankfit: "));) {
        at += strlen("error: ");
        slurm_info("%.*s", (int)strcspn(at, "\n"), at);
    }
}

static void drop_replaced_flags(struct rf_command_line *line)
{
    static const char *const salloc_variables[] = {"SALLOC_CPUS_PER_GPU", "SALLOC_GPUS_PER_TASK",
                                                   "SALLOC_GPU_BIND"};
    struct rf_variables variables;

    rf_step_drop_gpu_binding(line);
    rf_command_line_remove(line, RF_FLAG_TASKS_PER_GPU);
    rf_command_line_remove(line, RF_FLAG_TASKS_PER_TRES);
    rf_variables_init(&variables, environ);
    rf_environment_without_replaced_flags(&variables);
    for (size_t i = 0; i < variables.count; i++)
        rf_restart_without(variables.changes[i].name);
    for (size_t i = 0; i < RF_COUNT_OF(salloc_variables); i++)
        rf_restart_without(salloc_variables[i]);
}

static void write_layout(const struct answer *answer, struct rf_command_line *line,
                         struct rf_text *flags)
{
    const struct rf_plan *plan = &answer->plan;
    const struct rf_layout *layout = &plan->layout;

    drop_replaced_flags(line);
    rf_srun_replace_cpus_per_task(line, plan->cpus_per_task, flags);
    rf_text_add(flags, " --partition=%s --nodes=%u --ntasks=%u --ntasks-per-node=%u",
                answer->partitions, layout->grid.nodes, layout->grid.nodes * layout->tasks_per_node,
                layout->tasks_per_node);
    if (!plan->request.is_search) {
        rf_text_add(flags, " --dp-world-sizes=");
        rf_request_write_worlds(&plan->request, ',', flags);
    }
}

static bool restart_with_plan(struct rf_command_line *line, bool is_srun, const char *text,
                              const struct answer *answer)
{
    const struct rf_plan *plan = &answer->plan;
    char default_buffer[32], override_buffer[sizeof(answer->partitions) + RF_ENCODED_PLAN_SIZE];
    struct rf_text defaults = rf_text_in(default_buffer, sizeof(default_buffer));
    struct rf_text overrides = rf_text_in(override_buffer, sizeof(override_buffer));

    rf_text_add(&overrides, "--dp-workers=%u", plan->request.training.workers);
    if (plan->keeps_tasks)
        rf_raised_job_write_flags(plan, line, is_srun, &overrides);
    else
        write_layout(answer, line, &overrides);
    if (is_srun && !plan->keeps_tasks)
        rf_step_write_mpi_flag(line, &defaults);
    return rf_restart(line, default_buffer, override_buffer, text);
}

static bool fetch_plan_and_restart(struct rf_command_line *line, bool is_srun)
{
    char *text, *output;
    struct answer answer;
    bool accepted;

    errno = 0;
    output = ask(line, is_srun, &text);
    accepted = output ? !strstr(output, RF_NO_MEMORY_REFUSAL) : errno != ENOMEM;
    if (!accepted)
        slurm_error(RF_NO_MEMORY_REFUSAL);
    answered = text != NULL;
    /* Without a plan the job goes in as it is, and Slurm shows the refusal or the advice. */
    if (accepted && text && read_answer(text, &answer)) {
        /* Refused now, the user does not wait in the queue for it. */
        accepted =
            !is_srun || rf_step_accepts_launcher(&answer.plan, answer.plan.layout.tasks_per_node,
                                                 line->command, false);
        if (accepted && !rf_command_line_find(line, RF_FLAG_QUIET))
            repeat_messages(output);
        accepted = accepted && restart_with_plan(line, is_srun, text, &answer);
    }
    free(output);
    return accepted;
}

static bool submit_as_answered(spank_t spank, const struct answer *answer, bool is_srun)
{
    char encoded[RF_ENCODED_PLAN_SIZE];
    struct rf_text text = rf_text_in(encoded, sizeof(encoded));
    struct rf_variables variables;

    answered = true;
    unsetenv(RF_REQUEST_VARIABLE);
    spank_job_control_setenv(spank,
                             answer->plan.keeps_tasks ? RF_CONTROL_OWN_CPUS : RF_CONTROL_GPUS,
                             answer->control, 1);
    rf_plan_encode(&answer->plan, &text);
    rf_variables_init(&variables, environ);
    rf_variables_set(&variables, RF_JOB_PLAN_VARIABLE, rf_span_of(encoded));
    if (!is_srun)
        rf_environment_of_script(&answer->plan, false, &variables);
    if (rf_process_apply(&variables))
        return true;
    slurm_error(RF_NO_MEMORY_REFUSAL);
    return false;
}

bool rf_plan_query_prepare(spank_t spank, struct rf_command_line *line, bool is_srun)
{
    const char *handover = rf_restart_handover();
    struct answer answer;

    if (!handover)
        return rf_command_line_find(line, RF_FLAG_TEST_ONLY) ||
               fetch_plan_and_restart(line, is_srun);
    if (strcmp(handover, QUESTION) == 0)
        spank_job_control_setenv(spank, RF_CONTROL_QUESTION, "1", 1);
    else if (read_answer(handover, &answer))
        return submit_as_answered(spank, &answer, is_srun);
    return true;
}
