#include "plugin/spank/report_closing.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/node/process.h"
#include "lib/node/report_settings.h"
#include "planner/ranks/monitor_settings.h"
#include "plugin/spank/options.h"
#include "plugin/spank/rankfit_command.h"

static struct {
    pid_t closer; /* srun and salloc fork, and their children run the exit hook too */
    bool is_quiet;
    uint32_t enclosing_id;
    uint32_t id;
} job;

/* A step may be measured while its script is not: by its own --dp-report, or in a heterogeneous
 * job whose first part has no GPU. */
static bool stands_in_for_script(void)
{
    return rf_span_is(rf_span_of(getenv("ENVIRONMENT")), "BATCH") &&
           !getenv(RF_MEASURED_VARIABLE) && !getenv(RF_OWN_STEP_VARIABLE) &&
           (getenv("SLURM_HET_SIZE") || rf_options_value(RF_OPTION_REPORT));
}

void rf_report_closing_expect(bool in_job, bool is_quiet)
{
    job.closer = !in_job || stands_in_for_script() ? getpid() : 0;
    job.is_quiet = is_quiet;
    if (in_job)
        job.id = rf_count_in_environment("SLURM_JOB_ID");
    else
        job.enclosing_id = rf_count_in_environment("SLURM_JOB_ID");
}

/* A heterogeneous job goes by the id of its first part, but srun calls the hook for whichever part
 * is quickest. The variables may also be left over from another job. */
void rf_report_closing_note_step(spank_t spank)
{
    uint32_t first = rf_count_in_environment("SLURM_JOB_ID_PACK_GROUP_0");

    if (!job.id && spank_get_item(spank, S_JOB_ID, &job.id) == ESPANK_SUCCESS && first &&
        job.id - first < rf_count_in_environment("SLURM_HET_SIZE"))
        job.id = first;
}

void rf_report_closing_run(void)
{
    uint32_t id = job.id ? job.id : rf_count_in_environment("SLURM_JOB_ID"), mode;
    bool is_watched = !rf_options_given() && !rf_options_value(RF_OPTION_REPORT);
    struct rf_variables variables = {.inherited = environ};
    char digits[16];

    if (job.closer != getpid() || id == job.enclosing_id)
        return;
    job.closer = 0;
    if (is_watched && rf_report_site(&variables).report_on != RF_REPORT_ON_GPU)
        return;
    mode = rf_report_mode_of(rf_options_request().training.report, &variables);
    snprintf(digits, sizeof(digits), "%u", id);
    if (mode != RF_REPORT_NONE)
        free(rf_rankfit_command_run((char *const[]){
            "rankfit", "close-report", digits,
            rf_closing_word(job.is_quiet ? RF_REPORT_QUIET : mode, is_watched), NULL}));
}
