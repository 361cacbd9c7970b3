#include "plugin/spank/report_closing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/node/process.h"
#include "lib/node/report_settings.h"
#include "plugin/protocol.h"
#include "plugin/spank/options.h"
#include "plugin/spank/rankfit_command.h"

static struct {
    pid_t closer; /* srun and salloc fork, and their children run the exit hook too */
    bool is_quiet;
    uint32_t enclosing_id;
    uint32_t id;
} job;

static struct rf_request given_request(void)
{
    struct rf_request request;

    rf_request_init(&request);
    rf_options_apply(&request);
    return request;
}

void rf_reporting_hand_over(spank_t spank)
{
    char numbers[32];
    int error;

    if (!given_request().auto_workers)
        return;
    error = rf_own_command_run((char *const[]){"rankfit", "learn-workers", NULL}, numbers,
                               sizeof(numbers));
    if (error)
        slurm_info("rankfit: --dp-workers=auto reads reports with the rankfit command (%s); put it "
                   "on PATH",
                   strerror(error));
    numbers[strcspn(numbers, "\n")] = '\0';
    if (numbers[0])
        spank_job_control_setenv(spank, RF_CONTROL_LEARNED, numbers, 1);
}

void rf_report_closing_expect(bool is_quiet)
{
    job.closer = getpid();
    job.is_quiet = is_quiet;
    job.enclosing_id = rf_count_in_environment("SLURM_JOB_ID");
}

void rf_report_closing_set_job(uint32_t id)
{
    job.id = id;
}

void rf_report_closing_run(void)
{
    uint32_t id = job.id ? job.id : rf_count_in_environment("SLURM_JOB_ID"), mode;
    struct rf_variables variables;
    char word[16], unused[1];

    if (job.closer != getpid() || id == job.enclosing_id)
        return;
    job.closer = 0;
    rf_variables_init(&variables, environ);
    mode = rf_report_mode_of(given_request().training.report, &variables);
    snprintf(word, sizeof(word), "%u", id);
    if (mode != RF_REPORT_NONE)
        rf_own_command_run(
            (char *const[]){"rankfit", "close-report", word,
                            mode == RF_REPORT_SUMMARY && !job.is_quiet ? "summary" : "quiet", NULL},
            unused, sizeof(unused));
}
