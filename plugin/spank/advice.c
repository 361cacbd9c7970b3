#include "plugin/spank/advice.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/job/world_step.h"
#include "lib/node/process.h"
#include "planner/request/plugin_order.h"
#include "planner/sizing/workers.h"
#include "plugin/protocol.h"
#include "plugin/slurm_release.h"
#include "plugin/spank/options.h"
#include "plugin/spank/rankfit_command.h"
#include "plugin/spank/restart.h"

static bool given;

bool rf_advice_was_given(void)
{
    return given;
}

/* The configuration that this command has read settles the usual case at no cost. It may be older
 * than the controller's, which therefore has the last word before we speak in its place. */
static bool controller_lacks_plugin(void)
{
    slurm_conf_t *running = NULL;
    bool lacks;

    if ((&slurm_conf && rf_place_among_plugins(slurm_conf.job_submit_plugins) != RF_UNSET) ||
        slurm_load_ctl_conf(0, &running) != SLURM_SUCCESS)
        return false;
    lacks = rf_place_among_plugins(running->job_submit_plugins) == RF_UNSET;
    slurm_free_conf(running);
    return lacks;
}

/* Leaves RF_NEEDS_VARIABLE for size_warning.c. `flags` are empty, or begin with a space. */
static void remember_needs(uint32_t cpus, uint32_t gpus, const char *flags)
{
    struct rf_variables variables = {.inherited = environ};

    rf_variables_set(&variables, RF_NEEDS_VARIABLE, "%u %u%s", cpus, gpus, flags);
    rf_process_apply(&variables);
}

/* In case there will be no plan, this remembers what the options alone call for. */
static void remember_request(void)
{
    struct rf_request request = rf_options_request();
    struct rf_cpus cpus = {0};
    struct rf_message unused;

    if (!rf_request_check(&request, &unused))
        return;
    if (request.training.workers != RF_UNSET)
        rf_workers_count_terms(&request, &cpus);
    remember_needs(cpus.loader, rf_request_ranks(&request), "");
}

/* Adds nothing if `value` is NULL. False if memory is out. */
static bool add_argument(char ***next, const char *name, const char *value)
{
    char *argument;

    if (!value)
        return true;
    if (asprintf(&argument, "--%s%s%s", name, value[0] ? "=" : "", value) < 0)
        return false;
    *(*next)++ = argument;
    return true;
}

/* Returns what rf_rankfit_command_run does. */
static char *ask_command(struct rf_submit_flags *flags)
{
    char *argv[2 + RF_OPTION_COUNT + RF_JOB_FLAG_COUNT + 1] = {"rankfit", "plan-advice"};
    char **next = argv + 2, *reply;
    const char *values[RF_JOB_FLAG_COUNT];
    bool complete = true;

    rf_submit_flags_for_plan(flags, values);
    if (!values[RF_FLAG_TASKS_PER_NODE] && flags->submitter == RF_SRUN &&
        !rf_options_keep_tasks() && rf_step_makes_launchers_job(flags->line))
        values[RF_FLAG_TASKS_PER_NODE] = "1";
    for (int i = 0; complete && i < RF_OPTION_COUNT; i++)
        complete = add_argument(&next, rf_options[i].name, rf_options_value(i));
    for (int i = 0; complete && i < RF_JOB_FLAG_COUNT; i++)
        complete = add_argument(&next, rf_slurm_flags[i].name, values[i]);
    reply = complete ? rf_rankfit_command_run(argv) : NULL;
    while (next > argv + 2)
        free(*--next);
    return reply;
}

static void read_reply(char *reply, struct rf_text *advice)
{
    const char *first_line = strsep(&reply, "\n");
    struct rf_job_size needs;

    if (!reply || !rf_decode(&rf_needs_format, first_line, &needs)) {
        rf_text_add(advice, "rankfit: no advice, as " RF_COMMAND_MISMATCH "\n");
        return;
    }
    if (needs.gpus)
        remember_needs(needs.cpus, needs.gpus, strchrnul(first_line, ' '));
    rf_text_add(advice, "%s", reply);
}

static void write_advice(struct rf_submit_flags *flags, struct rf_text *advice)
{
    struct rf_message refusal = {RF_HETEROGENEOUS_REFUSAL};
    struct rf_job_flags job_flags = {.overcommit = rf_submit_flags_has(flags, RF_FLAG_OVERCOMMIT)};
    char *reply;

    if (rf_submit_flags_is_heterogeneous(flags) ||
        (!rf_options_keep_tasks() && !rf_job_flags_check(&job_flags, &refusal))) {
        rf_text_add(advice, "rankfit: advice, not applied: %s\n", refusal.text);
        return;
    }
    remember_request();
    reply = ask_command(flags);
    if (reply)
        read_reply(reply, advice);
    else
        rf_text_add(advice, "rankfit: no advice without the rankfit command (%s); put it on PATH\n",
                    errno ? strerror(errno) : "the one found has failed");
    free(reply);
    if (flags->script_unseen)
        rf_text_add(advice, "rankfit: the script came through a pipe, so this counts only the "
                            "--dp- options of its #SBATCH lines\n");
}

void rf_advice_offer(struct rf_submit_flags *flags)
{
    struct rf_text advice = RF_TEXT((RF_MAX_NOTES + 10) * sizeof(struct rf_message));
    struct rf_span rest, line;

    if (given || rf_restart_handover() || rf_submit_flags_value(flags, RF_FLAG_CLUSTERS) ||
        !controller_lacks_plugin())
        return;
    given = true;
    write_advice(flags, &advice);
    rf_text_add(&advice, "rankfit: JobSubmitPlugins lacks rankfit here, so the job goes in as it "
                         "is; `rankfit run -- COMMAND` starts its ranks");
    if (rf_submit_flags_has(flags, RF_FLAG_QUIET))
        return;
    for (rest = rf_span_of(advice.data); rf_span_next(&rest, "\n", &line);)
        slurm_info("%.*s", (int)line.length, line.at);
}
