#include "plugin/spank/client_hooks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/node/process.h"
#include "planner/ranks/rank_environment.h"
#include "plugin/protocol.h"
#include "plugin/spank/advice.h"
#include "plugin/spank/options.h"
#include "plugin/spank/plan_query.h"
#include "plugin/spank/rankfit_command.h"
#include "plugin/spank/report_closing.h"
#include "plugin/spank/restart.h"
#include "plugin/spank/srun_step.h"

static bool is_srun(void)
{
    return spank_context() == S_CTX_LOCAL;
}

/* This goes by the program's file, as a site's wrapper may call it by another name. */
static enum rf_submitter find_submitter(void)
{
    char program[PATH_MAX];

    if (is_srun())
        return RF_SRUN;
    return rf_process_program(program) && strstr(basename(program), "salloc") ? RF_SALLOC
                                                                              : RF_SBATCH;
}

void rf_client_start(spank_t spank)
{
    bool inside_job = getenv("SLURM_JOB_ID") != NULL;
    struct rf_variables variables = {.inherited = environ};

    rf_options_unset_inherited(&variables);
    /* srun has already copied SLURM_SPANK_* into what it would send with a new job. */
    for (size_t i = 0; is_srun() && i < variables.count; i++) {
        struct rf_span name = rf_span_of(variables.changes[i].name);

        if (rf_span_skip(&name, "SLURM_SPANK_"))
            spank_job_control_unsetenv(spank, name.at);
    }
    if (!is_srun())
        rf_variables_unset(&variables, RF_REQUEST_VARIABLE);
    if (!is_srun() || !inside_job)
        rf_variables_for_new_job(&variables);
    rf_process_apply(&variables);
    if (is_srun())
        rf_step_start();
    rf_restart_remember_environment();
    rf_process_withdraw_exports();
}

/* Sends job_submit the control values of protocol.h that every new job has. */
static bool describe_new_job(spank_t spank, const struct rf_submit_flags *flags)
{
    const char *search = rf_options_value(RF_OPTION_SEARCH);
    struct rf_variables variables = {.inherited = environ};

    rf_options_are_of_new_job();
    rf_environment_of_options(rf_options_values(), &variables);
    rf_process_apply(&variables);
    if (!rf_options_given())
        return true;
    rf_submit_flags_name_training(flags);
    if (search && !rf_send_search_size(spank, search))
        return false;
    if (rf_options_request().auto_workers)
        rf_send_learned_workers(spank);
    spank_job_control_setenv(spank, RF_PROTOCOL_VARIABLE, RF_PROTOCOL_VERSION, 1);
    if (rf_submit_flags_has(flags, RF_FLAG_TASKS))
        spank_job_control_setenv(spank, RF_CONTROL_TASKS_TYPED, "1", 1);
    if (rf_submit_flags_has(flags, RF_FLAG_TEST_ONLY))
        spank_job_control_setenv(spank, RF_CONTROL_TEST_ONLY, "1", 1);
    return true;
}

static bool handle_flags(spank_t spank, struct rf_command_line *line, struct rf_submit_flags *flags,
                         unsigned component)
{
    bool in_job = is_srun() && (getenv("SLURM_JOB_ID") || RF_HAS_FLAG(line, RF_FLAG_JOB_ID));
    struct rf_message warning;

    if (!in_job && !describe_new_job(spank, flags))
        return false;
    if (flags->submitter != RF_SBATCH && component == 0)
        rf_report_closing_expect(in_job, RF_HAS_FLAG(line, RF_FLAG_QUIET));
    if (!is_srun() && !rf_options_given())
        return true;
    if (flags->submitter == RF_SBATCH) {
        rf_advice_offer(flags);
        if (rf_environment_pins_threads(environ, &warning))
            slurm_info("rankfit: %s", warning.text);
        return true; /* job_submit and the task hook do the rest. */
    }
    if (component > 0 || rf_submit_flags_is_heterogeneous(flags)) {
        if (!rf_options_keep_tasks())
            slurm_error("rankfit: " RF_HETEROGENEOUS_REFUSAL);
        return rf_options_keep_tasks();
    }
    if (is_srun() && !rf_step_options_parsed(line, in_job))
        return false;
    if (in_job || !rf_options_given())
        return true;
    rf_advice_offer(flags);
    return rf_advice_was_given() || rf_plan_query_prepare(spank, line, is_srun());
}

bool rf_client_options_parsed(spank_t spank)
{
    static unsigned components; /* the hook runs once for each of a heterogeneous job */
    unsigned component = components++;
    struct rf_command_line line;
    struct rf_submit_flags flags;
    bool accepted = !rf_options_given();

    if (find_submitter() == RF_SBATCH && !rf_options_given() && !rf_options_value(RF_OPTION_REPORT))
        return true;
    errno = 0;
    if (rf_command_line_read(&line, optind)) {
        rf_submit_flags_read(&flags, &line, find_submitter());
        accepted = handle_flags(spank, &line, &flags, component);
        rf_command_line_free(&flags.directives);
    } else if (errno == ENOMEM &&
               (is_srun() || !accepted)) { /* a step would start with too few CPUs */
        accepted = rf_refuse_for_memory();
    } else if (!accepted) {
        slurm_error("rankfit: cannot read the command line; is /proc mounted?");
    }
    rf_command_line_free(&line);
    return accepted;
}
