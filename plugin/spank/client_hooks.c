#include "plugin/spank/client_hooks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/node/process.h"
#include "planner/ranks/encoding.h"
#include "planner/ranks/monitor_settings.h"
#include "planner/ranks/rank_environment.h"
#include "plugin/protocol.h"
#include "plugin/spank/advice.h"
#include "plugin/spank/flags.h"
#include "plugin/spank/options.h"
#include "plugin/spank/plan_query.h"
#include "plugin/spank/report_closing.h"
#include "plugin/spank/restart.h"
#include "plugin/spank/script.h"
#include "plugin/spank/search.h"
#include "plugin/spank/srun_step.h"

static bool is_srun(void)
{
    return spank_context() == S_CTX_LOCAL;
}

/* By the program's file, as a site's wrapper may call it by another name. */
static bool is_salloc(void)
{
    char program[PATH_MAX];

    return !is_srun() && rf_process_program(program) && strstr(basename(program), "salloc");
}

/* srun has already copied SLURM_SPANK_* into what it would send with a new job. */
static void forget_inherited_options(spank_t spank)
{
    struct rf_variables variables;

    rf_variables_init(&variables, environ);
    rf_options_unset_carriers(&variables);
    for (size_t i = 0; is_srun() && i < variables.count; i++) {
        struct rf_span name = rf_span_of(variables.changes[i].name);

        if (rf_span_skip(&name, "SLURM_SPANK_"))
            spank_job_control_unsetenv(spank, name.at);
    }
    rf_process_apply(&variables);
}

void rf_client_start(spank_t spank)
{
    forget_inherited_options(spank);
    if (is_srun())
        rf_step_start();
    else
        unsetenv(RF_REQUEST_VARIABLE);
    if (!is_srun() || !getenv("SLURM_JOB_ID")) {
        unsetenv(RF_NEEDS_VARIABLE);
        unsetenv(RF_JOB_PLAN_VARIABLE);
    }
    /* A new job's progress does not belong in this one's report. */
    if (!is_srun() && getenv("SLURM_JOB_ID"))
        unsetenv(RF_RECORDS_VARIABLE);
    rf_restart_remember_environment();
    rf_process_withdraw_exports();
}

static bool is_heterogeneous(const struct rf_command_line *line, unsigned component)
{
    for (char **word = line->command; *word; word++)
        if (strcmp(*word, ":") == 0)
            return true;
    return component > 0;
}

static void warn_of_pinned_threads(void)
{
    struct rf_variables variables;
    struct rf_message warning;

    rf_variables_init(&variables, environ);
    if (rf_environment_pins_threads(&variables, &warning))
        slurm_info("rankfit: %s", warning.text);
}

static bool handle_command_line(spank_t spank, struct rf_command_line *line, unsigned component)
{
    bool in_job =
        is_srun() && (getenv("SLURM_JOB_ID") || rf_command_line_find(line, RF_FLAG_JOB_ID));
    bool is_sbatch = !is_srun() && !is_salloc();

    if (!in_job && !rf_search_hand_over(spank))
        return false;
    if (!in_job) {
        rf_options_export();
        rf_reporting_hand_over(spank);
    }
    if (!in_job && rf_options_given() &&
        (rf_command_line_find(line, RF_FLAG_TASKS) ||
         (is_sbatch && rf_script_has_flag(line->command[0], RF_FLAG_TASKS))))
        spank_job_control_setenv(spank, RF_CONTROL_TASKS_TYPED, "1", 1);
    if (is_sbatch) {
        rf_advice_offer(spank, line, RF_SBATCH);
        warn_of_pinned_threads();
        return true; /* job_submit and the task hook do the rest */
    }
    if (is_heterogeneous(line, component)) {
        if (!rf_options_keep_tasks())
            slurm_error("rankfit: " RF_HETEROGENEOUS_REFUSAL);
        return rf_options_keep_tasks();
    }
    if (is_srun() && !rf_step_options_parsed(line, in_job))
        return false;
    if (in_job || !rf_options_given())
        return true;
    rf_report_closing_expect(rf_command_line_find(line, RF_FLAG_QUIET));
    rf_advice_offer(spank, line, is_srun() ? RF_SRUN : RF_SALLOC);
    return rf_advice_was_given() || rf_plan_query_prepare(spank, line, is_srun());
}

bool rf_client_options_parsed(spank_t spank)
{
    static unsigned components; /* the hook runs once for each of a heterogeneous job */
    unsigned component = components++;
    struct rf_command_line line;
    bool accepted = !rf_options_given();

    if (!is_srun() && !rf_options_given())
        return true;
    errno = 0;
    if (rf_command_line_read(&line, optind)) {
        accepted = handle_command_line(spank, &line, component);
    } else if (errno == ENOMEM) { /* a step would start with too few CPUs */
        slurm_error(RF_NO_MEMORY_REFUSAL);
        accepted = false;
    } else if (!accepted) {
        slurm_error("rankfit: cannot read the command line; is /proc mounted?");
    }
    rf_command_line_free(&line);
    return accepted;
}
