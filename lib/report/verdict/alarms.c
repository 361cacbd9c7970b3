#include "lib/report/verdict/alarms.h"

#include "lib/report/verdict/verdict.h"

#define LONG_ENOUGH 20.0 /* seconds */
#define LONG_ENOUGH_TO_HANG 30.0
#define STARVED 0.2 /* of steady state, in wait for data */

static bool is_starved(const struct rf_cause *cause)
{
    const struct rf_straggler *straggler = &cause->facts.metrics.straggler;

    if (cause->diagnosis == &rf_straggler_diagnosis)
        return straggler->waits_for_data && straggler->own_share >= STARVED;
    return (cause->diagnosis == &rf_cpu_starved || cause->diagnosis == &rf_too_few_workers ||
            cause->diagnosis == &rf_storage_bound || cause->diagnosis == &rf_workers_restart) &&
           cause->facts.mean.data >= STARVED;
}

static bool is_due(const struct rf_cause *cause, enum rf_alarm alarm)
{
    const struct rf_facts *facts = &cause->facts;
    const struct rf_gpu_use *gpus = &facts->job.gpus;

    if (alarm == RF_ALARM_HANG)
        return cause->diagnosis == &rf_hung && facts->metrics.hang.seconds >= LONG_ENOUGH_TO_HANG;
    if (alarm == RF_ALARM_IDLE_GPUS)
        return cause->diagnosis == &rf_gpus_idle && rf_unused_gpus(gpus) > 0 &&
               (facts->mean.seconds >= LONG_ENOUGH ||
                (isnan(facts->mean.seconds) &&
                 (gpus->busy_seconds >= LONG_ENOUGH * fmax(gpus->used, 1) ||
                  gpus->seconds >= RF_SECONDS_TO_START)));
    return is_starved(cause) && facts->mean.seconds >= LONG_ENOUGH;
}

json_object *rf_alarm_check(const struct rf_records *records, enum rf_alarm alarm)
{
    struct rf_verdict verdict = rf_diagnose_job(records);

    for (size_t i = 0; i < verdict.cause_count; i++) {
        if (is_due(&verdict.causes[i], alarm)) {
            json_object *notice = json_object_new_object();

            rf_json_add_array(notice, "warnings");
            rf_verdict_explain(&verdict, verdict.causes[i].diagnosis, notice);
            return notice;
        }
    }
    return NULL;
}
