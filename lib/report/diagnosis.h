/* A diagnosis names what cost most GPU time, and a verdict is a diagnosis with the figures behind
 * it. Each diagnosis is one row of the table in diagnosis.c, which holds its key, its title, its
 * rule and its explanation. A new one is a new row there, and an entry in docs/report.md. */
#pragma once

#include "lib/report/metrics.h"

struct rf_verdict {
    const struct rf_diagnosis *diagnosis;
    struct rf_job_metrics job;
    struct rf_metrics metrics; /* of the worlds that have this diagnosis */
    size_t world_count;
    struct rf_averages mean;
    double workers; /* to submit next; NAN if the records cannot tell */
};

struct rf_diagnosis {
    const char *key;   /* for scripts: once given out, it keeps its meaning */
    const char *title; /* NULL for "unknown" */
    const char *finding, *advice;
    bool (*applies)(const struct rf_verdict *verdict);
    /* Adds the evidence to the report, and may replace the finding or the advice. */
    void (*explain)(const struct rf_verdict *verdict, json_object *report);
    /* The workers to submit next. Without it, the planned ones stay. */
    double (*workers)(const struct rf_verdict *verdict);
    /* The GPU-seconds of steady state that it cost. Only a diagnosis that has this can be the job's
     * when just some of the worlds have it. */
    double (*lost_seconds)(const struct rf_verdict *verdict);
};

struct rf_verdict rf_diagnose(const struct rf_metrics *metrics, const struct rf_job_metrics *job);
struct rf_verdict rf_diagnose_job(const struct rf_records *records);
/* Adds "diagnosis", "finding", "evidence", "advice" and "suggested_options", and to the report's
 * "warnings". `world_count` is that of the whole job. */
void rf_verdict_describe(const struct rf_verdict *verdict, size_t world_count, json_object *report);
/* NULL for "unknown", and for what is no diagnosis. */
const char *rf_diagnosis_title(const char *key);
