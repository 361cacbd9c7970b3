#include "plugin/spank/watching.h"

#include "lib/node/report_settings.h"
#include "planner/ranks/probe_variables.h"
#include "plugin/protocol.h"
#include "plugin/spank/job_environment.h"

bool rf_job_has_options(spank_t spank)
{
    return rf_job_variable(spank, RF_PLAN_VARIABLE) || rf_job_variable(spank, RF_REQUEST_VARIABLE);
}

/* slurmstepd sets or unsets these itself, however the job has asked and whatever it exports. */
static bool has_gpus(spank_t spank)
{
    return rf_job_variable(spank, "SLURM_GPUS_ON_NODE") ||
           rf_job_variable(spank, "SLURM_SHARDS_ON_NODE");
}

bool rf_step_may_be_measured(spank_t spank)
{
    return rf_job_has_options(spank) || has_gpus(spank) ||
           rf_job_variable(spank, RF_MEASURED_VARIABLE);
}

bool rf_task_is_watched(spank_t spank)
{
    const struct rf_variables variables = {.inherited = rf_job_environment(spank)};

    /* The steps of a measured script are measured, even those without a GPU. */
    if (rf_variables_are_of_measured_job(&variables))
        return true;
    /* A user who has named a folder for the records expects to find them there. */
    if (rf_job_variable(spank, RF_RECORDS_VARIABLE) &&
        !rf_job_variable(spank, RF_MEASURED_VARIABLE))
        return false;
    return has_gpus(spank) && rf_report_site(&variables).report_on == RF_REPORT_ON_GPU;
}
