#include "lib/report/document.h"

#include <stdlib.h>
#include <string.h>

#include "lib/records/folders.h"
#include "lib/report/job_verdict.h"
#include "lib/report/resources.h"

static json_object *begin_report(const char *kind, const char *title,
                                 const struct rf_strings *warnings)
{
    json_object *report = json_object_new_object();

    rf_json_add_count(report, "format", RF_REPORT_FORMAT);
    rf_json_add_text(report, "kind", kind);
    rf_json_add_text(report, "title", title);
    rf_json_add_array(report, "warnings");
    for (size_t i = 0; i < warnings->count; i++)
        rf_json_append_text(report, "warnings", "%s", warnings->items[i]);
    return report;
}

static json_object *begin_job(const struct rf_records *records,
                              const struct rf_allocation_record *latest)
{
    const char *kind = records->search_name ? "search" : latest->id ? "job" : "run";
    const char *name = records->search_name ? records->search_name : latest->name;
    struct rf_message title;

    if (!records->search_name && latest->id && records->allocation_count > 1)
        rf_message_set(&title, "job %u (%.200s), started %zu times", latest->id,
                       name ? name : "no name", records->allocation_count);
    else if (!records->search_name && latest->id)
        rf_message_set(&title, "job %u (%.200s)", latest->id, name ? name : "no name");
    else
        rf_message_set(&title, "%s%s%.200s", kind, name ? " " : "", name ? name : "");
    return begin_report(kind, title.text, &records->warnings);
}

static void describe_times(const struct rf_records *records, json_object *report)
{
    static const char *const states[] = {
        [RF_JOB_ENDED] = "ended", [RF_JOB_CUT_SHORT] = "cut_short", [RF_JOB_RUNNING] = "running"};
    double start = NAN, end = NAN, seconds = 0;
    const char *state = NULL;

    /* The time in the queue between two allocations is not the job's. */
    for (size_t i = 0; i < records->allocation_count; i++) {
        const struct rf_allocation_record *allocation = &records->allocations[i];

        seconds += fmax(allocation->end - fmax(allocation->start, end), 0);
        start = fmin(start, allocation->start);
        end = fmax(end, allocation->end);
        if (state != states[RF_JOB_RUNNING])
            state = states[allocation->state];
    }
    for (size_t i = 0; !records->allocation_count && i < records->world_count; i++) {
        start = fmin(start, records->worlds[i].start);
        end = fmax(end, rf_world_end(&records->worlds[i]));
        seconds = end - start;
    }
    rf_json_add_text(report, "state", state);
    rf_json_add_measure(report, "start", start);
    rf_json_add_measure(report, "end", end);
    rf_json_add_measure(report, "seconds", seconds);
}

const char *rf_report_state_text(json_object *report)
{
    if (rf_json_text_is(report, "state", "running"))
        return "still running";
    return rf_json_text_is(report, "state", "cut_short") ? "cut short" : NULL;
}

static void describe_duty(const struct rf_ledger *ledger, json_object *report)
{
    struct rf_ledger steady = rf_ledger_of_training(&ledger->steady);

    rf_ledger_describe(ledger, report);
    rf_json_add_measure(report, "whole_job_duty", ledger->parts[RF_PART_COMPUTE] / ledger->total);
    json_object_object_add(report, "steady_ledger",
                           steady.total > 0 ? rf_ledger_json(&steady) : NULL);
}

json_object *rf_report_of_records(const struct rf_records *records)
{
    const struct rf_allocation_record none = {0};
    const struct rf_allocation_record *latest =
        records->allocation_count ? &records->allocations[records->allocation_count - 1] : &none;
    struct rf_verdict verdict = rf_diagnose_job(records);
    struct rf_ledger ledger = rf_ledger_of_job(records);
    json_object *report = begin_job(records, latest);

    rf_json_add_count_or_null(report, "job_id", records->search_name ? 0 : latest->id);
    rf_json_add_text(report, "user", records->allocation_count ? rf_user_name(latest->user) : NULL);
    rf_json_add_text(report, "cluster", latest->cluster);
    rf_json_add_text(report, "partition", latest->partition);
    rf_json_add_text(report, "submit_dir", latest->submit_dir);
    describe_times(records, report);
    describe_duty(&ledger, report);
    rf_verdict_describe(&verdict, records->world_count, report);
    rf_resources_describe(records, &verdict, report);
    rf_report_add_lists(records, &verdict.job, report);
    return report;
}

json_object *rf_report_of_log(const struct rf_duty_log *log, const char *path)
{
    struct rf_training_time known = RF_NO_TRAINING;
    json_object *epochs = json_object_new_array();
    json_object *report =
        begin_report("log", rf_message_of("%s", basename(path)).text, &log->warnings);
    struct rf_ledger ledger;

    for (size_t i = 0; i < log->count; i++) {
        rf_report_add_epoch(epochs, NULL, &log->epochs[i]);
        if (!isnan(log->epochs[i].time.compute))
            rf_training_time_add(&known, &log->epochs[i].time);
    }
    ledger = rf_ledger_of_training(&known);
    rf_ledger_describe(&ledger, report);
    json_object_object_add(report, "epochs", epochs);
    return report;
}
