/* A verdict names what cost most GPU time. Each diagnosis that holds is a cause with a cost, and
 * the dearest cause is the verdict, if any is notable or the GPUs computed little. A job that
 * failed or hangs is told so first, whatever else it lost. */
#pragma once

#include "lib/report/verdict/need.h"

enum {
    RF_MOST_CAUSES = 17
};

struct rf_cause {
    const struct rf_diagnosis *diagnosis;
    struct rf_cost cost;
    struct rf_facts facts; /* of the worlds for which it holds */
    size_t world_count;
};

struct rf_verdict {
    const struct rf_diagnosis *diagnosis;
    /* The GPU-seconds that it cost: 0 for healthy and cpus_idle, and NAN if they are not known. */
    double lost_seconds;
    /* To submit next, whatever the diagnosis is. NAN if the records cannot tell. */
    struct rf_need need;
    /* The loader's or its CPUs', if there is one to act on. */
    const struct rf_diagnosis *need_diagnosis;
    struct rf_facts facts;                  /* of all the worlds that train */
    size_t world_count;                     /* of the job */
    struct rf_cause causes[RF_MOST_CAUSES]; /* an ending first, then the dearest */
    size_t cause_count;
};

struct rf_verdict rf_diagnose_job(const struct rf_records *records);
const struct rf_diagnosis *rf_diagnose_world(const struct rf_records *records,
                                             const struct rf_world_record *world,
                                             const struct rf_job_metrics *job);

/* NULL if the diagnosis does not hold for the job. */
const struct rf_cause *rf_verdict_cause(const struct rf_verdict *verdict,
                                        const struct rf_diagnosis *diagnosis);
/* Adds "diagnosis", "finding", "evidence", "advice" and "suggested_options" for `diagnosis`, which
 * is the verdict's own or one of its causes', and adds to the report's "warnings". */
void rf_verdict_explain(const struct rf_verdict *verdict, const struct rf_diagnosis *diagnosis,
                        json_object *report);
/* Explains the verdict's own diagnosis, and adds "lost_gpu_seconds", "causes" and "loader". */
void rf_verdict_describe(const struct rf_verdict *verdict, json_object *report);
/* NULL for "unknown", and for what is no diagnosis. */
const char *rf_diagnosis_title(const char *key);
