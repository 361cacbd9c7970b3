#include "plugin/spank/advice.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arithmetic.h"
#include "planner/sizing/plan.h"
#include "plugin/plugin_order.h"
#include "plugin/protocol.h"
#include "plugin/slurm_release.h"
#include "plugin/spank/flags.h"
#include "plugin/spank/options.h"
#include "plugin/spank/rankfit_command.h"
#include "plugin/spank/restart.h"

static bool given;

bool rf_advice_was_given(void)
{
    return given;
}

static bool lists_rankfit(const char *plugins)
{
    return rf_place_among_plugins(plugins) != RF_UNSET;
}

/* The configuration that this command has read settles the usual case at no cost. It may be older
 * than the controller's, which therefore has the last word before we speak in its place. */
static bool controller_lacks_plugin(void)
{
    slurm_conf_t *running = NULL;
    bool lacks;

    if ((&slurm_conf && lists_rankfit(slurm_conf.job_submit_plugins)) ||
        slurm_load_ctl_conf(0, &running) != SLURM_SUCCESS)
        return false;
    lacks = !lists_rankfit(running->job_submit_plugins);
    slurm_free_conf(running);
    return lacks;
}

static bool is_for_another_cluster(const struct rf_submit_flags *flags)
{
    static const char *const variables[] = {"SBATCH_CLUSTERS", "SALLOC_CLUSTERS", "SLURM_CLUSTERS"};

    return rf_submit_flags_has(flags, RF_FLAG_CLUSTERS) || getenv("SLURM_CLUSTERS") ||
           getenv(variables[flags->submitter]);
}

/* Without a plan, what the options alone call for. */
static void remember_request(void)
{
    struct rf_request request;
    const struct rf_training *training = &request.training;
    struct rf_message unused;
    uint64_t cpus = 0;
    char needs[32];

    rf_request_init(&request);
    rf_options_apply(&request);
    if (!rf_request_check(&request, &unused))
        return;
    for (uint32_t i = 0; training->workers != RF_UNSET && i < request.world_count; i++)
        cpus += (uint64_t)training->workers *
                rf_training_loaders_below(training, request.world_sizes[i], request.world_sizes[i]);
    snprintf(needs, sizeof(needs), "%u %u", rf_saturate(cpus), rf_request_ranks(&request));
    setenv(RF_NEEDS_VARIABLE, needs, 1);
}

/* As rf_own_command_run. */
static int ask_command(const struct rf_submit_flags *flags, char *output, size_t size)
{
    char *words[2 + RF_OPTION_COUNT + RF_MOST_PLAN_FLAGS + 1] = {"rankfit", "plan-advice"};
    char **next = words + 2;
    int error = 0;

    for (int i = 0; !error && i < RF_OPTION_COUNT; i++) {
        char *word;

        if (!rf_options_value(i))
            continue;
        if (asprintf(&word, "--%s=%s", rf_options[i].name, rf_options_value(i)) < 0)
            error = ENOMEM;
        else
            *next++ = word;
    }
    if (!error)
        error = rf_submit_flags_for_plan(flags, next) ? rf_own_command_run(words, output, size)
                                                      : ENOMEM;
    for (next = words + 2; *next; next++)
        free(*next);
    return error;
}

static void write_advice(const struct rf_submit_flags *flags, struct rf_text *advice)
{
    char output[(RF_MAX_NOTES + 8) * sizeof(struct rf_message)] = "";
    struct rf_message refusal = {RF_HETEROGENEOUS_REFUSAL};
    struct rf_job_flags job_flags = {.overcommit = rf_submit_flags_has(flags, RF_FLAG_OVERCOMMIT)};
    struct rf_span rest, line;
    char needs[2048];
    int error;

    if (rf_submit_flags_is_heterogeneous(flags) ||
        (!rf_options_keep_tasks() && !rf_job_flags_check(&job_flags, &refusal))) {
        rf_text_add(advice, "rankfit: advice, not applied: %s\n", refusal.text);
        return;
    }
    remember_request();
    error = ask_command(flags, output, sizeof(output));
    if (!output[0])
        rf_text_add(advice, "rankfit: no advice without the rankfit command (%s); put it on PATH\n",
                    error ? strerror(error) : "the one found has failed");
    for (rest = rf_span_of(output); rf_span_next(&rest, "\n", &line) && line.length;) {
        if (!rf_span_skip(&line, RF_NEEDS_VARIABLE "="))
            rf_text_add(advice, "%.*s\n", (int)line.length, line.at);
        else if (rf_span_copy(line, needs, sizeof(needs)))
            setenv(RF_NEEDS_VARIABLE, needs, 1);
    }
    if (flags->script_unseen)
        rf_text_add(advice, "rankfit: the script came through a pipe, so this counts only the "
                            "--dp- options of its #SBATCH lines\n");
}

static void advise(const struct rf_submit_flags *flags)
{
    char buffer[(RF_MAX_NOTES + 10) * sizeof(struct rf_message)];
    struct rf_text advice = rf_text_in(buffer, sizeof(buffer));
    struct rf_span rest, line;

    write_advice(flags, &advice);
    rf_text_add(&advice, "rankfit: JobSubmitPlugins lacks rankfit here, so the job goes in as it "
                         "is; `rankfit run -- COMMAND` starts its ranks");
    if (rf_submit_flags_has(flags, RF_FLAG_QUIET))
        return;
    for (rest = rf_span_of(buffer); rf_span_next(&rest, "\n", &line);)
        slurm_info("%.*s", (int)line.length, line.at);
}

void rf_advice_offer(spank_t spank, const struct rf_command_line *line, enum rf_submitter submitter)
{
    struct rf_submit_flags flags;

    if (given || rf_restart_handover())
        return;
    rf_submit_flags_read(&flags, line, submitter);
    if (rf_submit_flags_has(&flags, RF_FLAG_TEST_ONLY))
        spank_job_control_setenv(spank, RF_CONTROL_TEST_ONLY, "1", 1);
    given = !is_for_another_cluster(&flags) && controller_lacks_plugin();
    if (given)
        advise(&flags);
    rf_submit_flags_free(&flags);
}
