#include "plugin/spank/size_warning.h"

#include <stdlib.h>

#include "planner/ranks/job_size.h"
#include "planner/ranks/launch.h"
#include "plugin/slurm_release.h"
#include "plugin/spank/job_environment.h"
#include "plugin/spank/job_lookup.h"

/* `*flags` are those of the plan, and empty if there was none. */
static bool read_needs(const char *text, struct rf_job_size *needed, struct rf_span *flags)
{
    struct rf_span cpus, gpus;

    *flags = rf_span_of(text);
    return rf_span_next(flags, " ", &cpus) && rf_span_next(flags, " ", &gpus) &&
           rf_span_to_count(cpus, UINT32_MAX, &needed->cpus) &&
           rf_span_to_count(gpus, UINT32_MAX, &needed->gpus);
}

static bool falls_short(struct rf_job_size has, struct rf_job_size needed, struct rf_span flags,
                        struct rf_message *warning)
{
    struct rf_text lack = RF_TEXT(128);

    if (has.gpus < needed.gpus)
        rf_text_add(&lack, "%u GPU%s for %u rank%s", has.gpus, rf_plural(has.gpus), needed.gpus,
                    rf_plural(needed.gpus));
    if (has.cpus < needed.cpus)
        rf_text_add(&lack, "%s%u CPU%s where it needs %u", lack.length ? ", and " : "", has.cpus,
                    rf_plural(has.cpus), needed.cpus);
    if (flags.length)
        rf_message_set(warning, "this job is too small: it has %s; submit it with %.*s", lack.data,
                       (int)flags.length, flags.at);
    else
        rf_message_set(warning, "this job is too small: it has %s; ask Slurm for that many",
                       lack.data);
    return lack.length > 0;
}

void rf_size_warning_for_script(spank_t spank)
{
    struct rf_message warning;
    struct rf_job_size has, needed;
    struct rf_span flags;
    uint32_t step = 0;

    if (spank_get_item(spank, S_JOB_STEPID, &step) != ESPANK_SUCCESS ||
        step != SLURM_BATCH_SCRIPT ||
        !read_needs(rf_job_variable(spank, RF_NEEDS_VARIABLE), &needed, &flags) ||
        !rf_job_size_in(rf_job_environment(spank), &has) ||
        !falls_short(has, needed, flags, &warning))
        return;
    slurm_spank_log("rankfit: %s", warning.text);
    rf_job_variable_put(spank, RF_NEEDS_VARIABLE, RF_NEEDS_WARNED);
}

void rf_size_warning_for_step(spank_t spank)
{
    struct rf_message warning;
    struct rf_job_size has, needed;
    struct rf_span flags;
    uint32_t job = 0, step = 0;

    /* `rankfit run` gives its own warning, for the worlds that it starts. */
    if (read_needs(getenv(RF_NEEDS_VARIABLE), &needed, &flags) && !getenv(RF_OWN_STEP_VARIABLE) &&
        spank_get_item(spank, S_JOB_STEPID, &step) == ESPANK_SUCCESS && step == 0 &&
        spank_get_item(spank, S_JOB_ID, &job) == ESPANK_SUCCESS && rf_job_look_up_size(job, &has) &&
        falls_short(has, needed, flags, &warning))
        slurm_info("rankfit: %s", warning.text);
}
