#include "lib/report/learning.h"

#include <stdlib.h>
#include <unistd.h>

#include "lib/records/job_list.h"
#include "lib/report/verdict.h"

/* sbatch waits for the answer. */
enum {
    MOST_JOBS_LOOKED_AT = 500,
    MOST_REPORTS_MADE = 20
};

static bool was_submitted_from(const char *job, const char *directory)
{
    struct rf_records records = {0};
    bool matches;

    rf_records_read_job(&records, job, true);
    matches = records.allocation_count &&
              rf_span_is(rf_span_of(records.allocations[0].submit_dir), directory);
    rf_records_clear(&records);
    return matches;
}

/* The workers are RF_UNSET if the report cannot tell. */
static struct rf_learned suggestion_of(const char *job)
{
    struct rf_learned learned = {.workers = RF_UNSET};
    struct rf_records records = {0};
    double workers;

    rf_records_read_job(&records, job, false);
    rf_records_finish(&records);
    workers = records.allocation_count ? rf_diagnose_job(&records).workers : NAN;
    if (!isnan(workers))
        learned = (struct rf_learned){(uint32_t)workers, records.allocations[0].id};
    rf_records_clear(&records);
    return learned;
}

struct rf_learned rf_learned_workers(void)
{
    struct rf_learned learned = {.workers = RF_UNSET};
    struct rf_job_list list = rf_job_list_find("", false);
    char *current = getcwd(NULL, 0);
    struct rf_message directory = rf_message_of("%s", current ? current : ""); /* as recorded */

    for (size_t i = 0, made = 0; learned.workers == RF_UNSET && i < list.count &&
                                 i < MOST_JOBS_LOOKED_AT && made < MOST_REPORTS_MADE;
         i++) {
        if (was_submitted_from(list.jobs[i].folder, directory.text)) {
            learned = suggestion_of(list.jobs[i].folder);
            made++;
        }
    }
    rf_job_list_clear(&list);
    free(current);
    return learned;
}

void rf_request_learn_workers(struct rf_request *request)
{
    if (request->auto_workers)
        rf_request_set_learned(request, rf_learned_workers());
}
