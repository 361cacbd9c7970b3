#include "lib/records/grant_record.h"

#include <stdlib.h>

#include "lib/node/process.h"
#include "lib/records/records.h"
#include "lib/records/writer.h"
#include "lib/slurm/job_facts.h"

static void write_grant(const char *folder, uint32_t restart, const struct rf_job_grant *grant,
                        bool counts_from_start)
{
    struct rf_writer writer;

    rf_writer_open(&writer, folder, "grant");
    rf_writer_count(&writer, "restart", restart);
    rf_writer_count(&writer, "script", grant->has_script);
    rf_writer_count(&writer, "gpus", grant->gpus ? grant->gpus : RF_UNSET);
    rf_writer_count(&writer, "nodes", grant->nodes);
    /* The variables of any other job have its CPUs, without the threads that it cannot use. */
    rf_writer_count(&writer, "cpus", grant->components > 1 ? grant->cpus : RF_UNSET);
    /* Slurm rounds the time down, and that part of a second was not idle. */
    if (counts_from_start && !grant->has_script && grant->start)
        rf_writer_number(&writer, "start", grant->start + 1.0);
    rf_writer_close(&writer);
}

/* A batch script on the job's only node is told all of it. That spares the controller a question
 * for each task of most arrays. */
static bool variables_tell_all(const struct rf_allocation_record *allocation)
{
    return rf_span_is(rf_span_of(getenv("ENVIRONMENT")), "BATCH") &&
           !getenv("SLURM_STEP_NUM_TASKS") && !getenv("SLURM_HET_SIZE") &&
           allocation->id == rf_count_in_environment("SLURM_JOB_ID") && allocation->nodes == 1 &&
           allocation->gpus == rf_count_in_environment("SLURM_GPUS_ON_NODE");
}

void rf_grant_record_write(const char *folder, bool counts_from_start)
{
    const struct rf_allocation_record *latest;
    struct rf_records records = {0};
    struct rf_job_grant grant;

    rf_records_read_job(&records, folder, true);
    rf_records_finish(&records);
    latest = records.allocation_count ? &records.allocations[records.allocation_count - 1] : NULL;
    if (latest && latest->id && isnan(latest->planned_cpus) && !variables_tell_all(latest) &&
        (!latest->has_grant || (counts_from_start && !latest->has_script)) &&
        rf_job_grant_ask(latest->id, &grant))
        write_grant(folder, latest->restart, &grant, counts_from_start);
    rf_records_clear(&records);
}
