/* Finds one verdict for a job or a search that has many worlds. Each world is diagnosed alone, and
 * the diagnosis that cost most GPU time is the job's, if the worlds lost enough in all. Otherwise
 * they are diagnosed together. */
#include "lib/base/allocate.h"
#include "lib/report/diagnosis.h"

#define WORTH_NAMING 0.05 /* of the whole job's steady state */

/* The worlds that have one diagnosis. */
struct group {
    const struct rf_diagnosis *diagnosis;
    struct rf_metrics metrics;
    size_t world_count;
    double lost_seconds;
};

struct rf_verdict rf_diagnose_job(const struct rf_records *records)
{
    struct rf_job_metrics job = rf_metrics_of_job(records);
    struct group all = {NULL, rf_metrics_empty(), records->world_count, 0}, worst = {0};
    struct group *groups = rf_allocate(records->world_count, sizeof(*groups));
    bool has_progress = !isnan(rf_ledger_of_job(records).steady.seconds);
    struct rf_verdict verdict;

    for (size_t i = 0; i < records->world_count; i++) {
        struct rf_metrics metrics = rf_metrics_of_world(&records->worlds[i]);
        struct group *group = groups;

        /* A step that prepares the data is no part of the training. */
        if (has_progress && isnan(metrics.ledger.parts[RF_PART_STARTUP]))
            continue;
        verdict = rf_diagnose(&metrics, &job);
        rf_metrics_add(&all.metrics, &metrics);
        if (!verdict.diagnosis->lost_seconds)
            continue;
        while (group->diagnosis && group->diagnosis != verdict.diagnosis)
            group++;
        if (!group->diagnosis)
            *group = (struct group){verdict.diagnosis, rf_metrics_empty(), 0, 0};
        rf_metrics_add(&group->metrics, &metrics);
        group->world_count++;
        group->lost_seconds += verdict.diagnosis->lost_seconds(&verdict);
        all.lost_seconds += verdict.diagnosis->lost_seconds(&verdict);
        if (group->lost_seconds > worst.lost_seconds || group->diagnosis == worst.diagnosis)
            worst = *group;
    }
    free(groups);
    all.metrics.straggler = (struct rf_straggler){0};
    if (!worst.diagnosis ||
        all.lost_seconds < WORTH_NAMING * (has_progress ? all.metrics.ledger.steady.seconds
                                                        : all.metrics.ledger.total))
        worst = all;
    verdict = rf_diagnose(&worst.metrics, &job);
    verdict.world_count = worst.world_count;
    return verdict;
}
