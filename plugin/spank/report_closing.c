#include "plugin/spank/report_closing.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/node/process.h"
#include "lib/node/report_settings.h"
#include "plugin/spank/options.h"
#include "plugin/spank/rankfit_command.h"

static struct {
    pid_t closer; /* srun and salloc fork, and their children run the exit hook too */
    bool is_quiet;
    uint32_t enclosing_id;
    uint32_t id;
} job;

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
    struct rf_variables variables = {.inherited = environ};
    char digits[16];

    if (job.closer != getpid() || id == job.enclosing_id)
        return;
    job.closer = 0;
    mode = rf_report_mode_of(rf_options_request().training.report, &variables);
    snprintf(digits, sizeof(digits), "%u", id);
    if (mode != RF_REPORT_NONE)
        free(rf_rankfit_command_run((char *const[]){
            "rankfit", "close-report", digits,
            mode == RF_REPORT_SUMMARY && !job.is_quiet ? "summary" : "quiet", NULL}));
}
