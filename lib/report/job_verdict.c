#include "lib/report/job_verdict.h"

#include "lib/base/allocate.h"

#define WORTH_NAMING 0.05 /* of the whole job's steady state */

/* The worlds that have one diagnosis. */
struct trouble {
    const struct rf_diagnosis *diagnosis;
    struct rf_metrics metrics;
    size_t world_count;
    double lost_seconds;
};

struct rf_verdict rf_diagnose_job(const struct rf_records *records)
{
    struct rf_job_metrics job = rf_metrics_of_job(records);
    struct trouble all = {NULL, rf_metrics_empty(), records->world_count, 0}, worst = {0};
    struct trouble *troubles = rf_allocate(records->world_count, sizeof(*troubles));
    bool has_progress = !isnan(rf_ledger_of_job(records).steady.seconds);
    struct rf_verdict verdict;

    for (size_t i = 0; i < records->world_count; i++) {
        struct rf_metrics metrics = rf_metrics_of_world(&records->worlds[i]);
        struct trouble *trouble = troubles;

        /* A step that prepares the data is no part of the training. */
        if (has_progress && isnan(metrics.ledger.parts[RF_PART_STARTUP]))
            continue;
        verdict = rf_diagnose(&metrics, &job);
        rf_metrics_add(&all.metrics, &metrics);
        if (!verdict.diagnosis->lost_seconds)
            continue;
        while (trouble->diagnosis && trouble->diagnosis != verdict.diagnosis)
            trouble++;
        if (!trouble->diagnosis)
            *trouble = (struct trouble){verdict.diagnosis, rf_metrics_empty(), 0, 0};
        rf_metrics_add(&trouble->metrics, &metrics);
        trouble->world_count++;
        trouble->lost_seconds += verdict.diagnosis->lost_seconds(&verdict);
        all.lost_seconds += verdict.diagnosis->lost_seconds(&verdict);
        if (trouble->lost_seconds > worst.lost_seconds || trouble->diagnosis == worst.diagnosis)
            worst = *trouble;
    }
    free(troubles);
    all.metrics.straggler = (struct rf_straggler){0};
    if (!worst.diagnosis ||
        all.lost_seconds < WORTH_NAMING * (has_progress ? all.metrics.ledger.steady.seconds
                                                        : all.metrics.ledger.total))
        worst = all;
    verdict = rf_diagnose(&worst.metrics, &job);
    verdict.world_count = worst.world_count;
    return verdict;
}
