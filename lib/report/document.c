#include "lib/report/document.h"

#include <string.h>

#include "lib/records/folders.h"
#include "lib/report/resources.h"
#include "planner/rungs/preview.h"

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
    double start = NAN, end = NAN, seconds = 0, paused = 0;
    const char *state = NULL;

    /* The time in the queue between two allocations is not the job's. */
    for (size_t i = 0; i < records->allocation_count; i++) {
        const struct rf_allocation_record *allocation = &records->allocations[i];

        seconds += fmax(allocation->end - fmax(allocation->start, end), 0);
        paused += fmax(allocation->paused, 0);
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
    rf_json_add_measure(report, "seconds", fmax(seconds - paused, 0));
    rf_json_add_measure(report, "paused_seconds", paused);
}

/* The task that ended last speaks for the job. It is the batch script, if there is one. */
static bool was_stopped(const struct rf_records *records)
{
    struct rf_process_end last = {0};

    for (size_t i = 0; i < records->world_count + records->rest_count; i++) {
        const struct rf_world_record *world = i < records->world_count
                                                  ? &records->worlds[i]
                                                  : &records->rests[i - records->world_count];

        for (size_t j = 0; j < world->rank_count; j++)
            if (world->ranks[j].task_ending.time > last.time)
                last = world->ranks[j].task_ending;
    }
    return last.was_stopped && !records->search_name;
}

const char *rf_report_state_text(json_object *report)
{
    if (rf_json_text_is(report, "state", "running"))
        return "still running";
    if (json_object_get_boolean(json_object_object_get(report, "stopped")))
        return rf_json_text_is(report, "kind", "job") ? "cancelled or out of time" : "interrupted";
    return rf_json_text_is(report, "state", "cut_short") ? "cut short" : NULL;
}

double rf_report_unused_gpus(json_object *report)
{
    return fmax(rf_json_number(report, "gpus") - rf_json_number(report, "gpus_used"), 0);
}

double rf_report_duty(json_object *report)
{
    return rf_json_number(report, rf_report_unused_gpus(report) > 0 ? "duty_of_all_gpus" : "duty");
}

/* `time` is summed over `ranks`, which take each step together. */
static void add_steps(json_object *object, const struct rf_training_time *time, double ranks)
{
    rf_json_add_measure(object, "steps", round(time->steps / ranks));
    rf_json_add_measure(object, "step_seconds", time->seconds / time->steps);
}

static void add_steps_of_job(const struct rf_records *records, json_object *report)
{
    struct rf_training_time sum = RF_NO_TRAINING;

    for (size_t i = 0; i < records->world_count; i++) {
        const struct rf_world_record *world = &records->worlds[i];
        struct rf_training_time most = RF_NO_TRAINING;

        for (size_t j = 0; j < world->rank_count; j++)
            if (world->ranks[j].trained.steps > fmax(most.steps, 0))
                most = world->ranks[j].trained;
        rf_training_time_add(&sum, &most);
    }
    add_steps(report, &sum, 1);
}

static void add_ending(json_object *object, const struct rf_process_end *ending)
{
    bool is_known = ending && !isnan(ending->time);

    rf_json_add_measure(object, "exit_status",
                        is_known && !ending->signal ? (double)ending->status : NAN);
    rf_json_add_count_or_null(object, "signal", is_known ? ending->signal : 0);
}

static const char *text_or_null(const char *text)
{
    return text[0] ? text : NULL;
}

static void add_failure(const struct rf_records *records, const struct rf_failure *failure,
                        json_object *report)
{
    static const char *const lacks[] = {[RF_LACKS_MEMORY] = "memory",
                                        [RF_LACKS_GPU_MEMORY] = "gpu_memory",
                                        [RF_LACKS_SHARED_MEMORY] = "shared_memory"};
    const struct rf_rank_record *rank = failure->rank;
    json_object *object;

    if (!failure->world) {
        json_object_object_add(report, "failure", NULL);
        if (rf_script_failure(records))
            rf_json_append_text(report, "warnings",
                                "The batch script %s, but no training has failed.",
                                rf_ending_text(rf_script_failure(records)).text);
        return;
    }
    object = rf_json_add_object(report, "failure");
    rf_json_add_text(object, "series", failure->world->series);
    rf_json_add_measure(object, "rank", failure->is_of_task ? NAN : rf_count_or_nan(rank->rank));
    rf_json_add_text(object, "node", text_or_null(rank->node));
    add_ending(object, failure->ending);
    rf_json_add_text(object, "exception", text_or_null(rank->exception.name));
    rf_json_add_text(object, "where", text_or_null(rank->exception.where));
    rf_json_add_text(object, "lacked", lacks[failure->lack]);
}

static void add_epoch(json_object *epochs, const char *series, const struct rf_epoch_record *epoch)
{
    struct rf_ledger ledger = rf_ledger_of_training(&epoch->time);
    json_object *item = rf_json_append_object(epochs);

    json_object_object_add(item, "epoch", json_object_new_int64(epoch->epoch));
    rf_json_add_count(item, "epochs", epoch->count);
    rf_json_add_text(item, "series", series);
    rf_json_add_count(item, "world_size", epoch->rank_count);
    rf_json_add_measure(item, "seconds", epoch->time.seconds / epoch->rank_count);
    rf_json_add_measure(item, "samples", epoch->time.samples);
    add_steps(item, &epoch->time, epoch->rank_count);
    rf_ledger_describe(&ledger, item);
}

static json_object *add_use(json_object *rank, const char *key, const struct rf_use *use)
{
    json_object *object = rf_json_add_object(rank, key);

    rf_json_add_measure(object, "cpu_seconds", use->cpu);
    rf_json_add_measure(object, "cpu_wait_seconds", use->cpu_wait);
    rf_json_add_measure(object, "bytes_read", use->bytes_read);
    return object;
}

static void add_rank(json_object *ranks, const struct rf_rank_record *rank)
{
    struct rf_ledger ledger = rf_ledger_of_rank(rank);
    json_object *item = rf_json_append_object(ranks);

    rf_json_add_measure(item, "rank", rf_count_or_nan(rank->rank));
    rf_json_add_text(item, "node", text_or_null(rank->node));
    rf_json_add_text(item, "gpu", text_or_null(rank->gpu));
    rf_json_add_measure(item, "start", rank->start);
    rf_json_add_measure(item, "end", rank->end);
    rf_json_add_measure(item, "first_batch_seconds", rank->startup);
    add_steps(item, &rank->trained, 1);
    add_ending(item, &rank->ending);
    rf_ledger_describe(&ledger, item);
    rf_json_add_measure(item, "cpus", rf_count_or_nan(rank->cpus));
    rf_json_add_measure(item, "peak_memory_bytes", rank->usage.peak_memory);
    add_use(item, "own", &rank->usage.own);
    rf_json_add_measure(add_use(item, "workers", &rank->usage.workers), "observed",
                        rank->usage.most_workers);
}

static void add_world(json_object *worlds, const struct rf_records *records,
                      const struct rf_world_record *world, const struct rf_job_metrics *job)
{
    struct rf_ledger ledger = rf_ledger_of_world(world);
    json_object *item = rf_json_append_object(worlds), *ranks;

    rf_json_add_text(item, "series", world->series);
    rf_json_add_measure(item, "rung", world->rung ? rf_count_or_nan(world->rung) : NAN);
    rf_json_add_count(item, "world_size", world->rank_count);
    rf_json_add_measure(item, "start", world->start);
    rf_json_add_measure(item, "end", rf_world_end(world));
    rf_ledger_describe(&ledger, item);
    rf_json_add_text(item, "diagnosis", rf_diagnose_world(records, world, job)->key);
    ranks = rf_json_add_array(item, "ranks");
    for (size_t i = 0; i < world->rank_count; i++)
        add_rank(ranks, &world->ranks[i]);
}

static void add_rungs(json_object *rungs, const struct rf_records *records)
{
    uint32_t last = 0;

    for (size_t i = 0; i < records->world_count; i++)
        if (records->worlds[i].rung <= RF_MAX_RUNGS && records->worlds[i].rung > last)
            last = records->worlds[i].rung;
    for (uint32_t rung = 1; rung <= last; rung++) {
        json_object *item = rf_json_append_object(rungs);
        struct rf_ledger sum = rf_ledger_empty();
        uint32_t target = RF_UNSET;

        for (size_t i = 0; i < records->world_count; i++) {
            if (records->worlds[i].rung == rung) {
                struct rf_ledger part = rf_ledger_of_world(&records->worlds[i]);

                rf_ledger_add(&sum, &part);
                target = records->worlds[i].target;
            }
        }
        rf_json_add_measure(item, "target", rf_count_or_nan(target));
        rf_ledger_describe(&sum, item);
    }
}

static void add_device(json_object *devices, const struct rf_device_record *device)
{
    json_object *item = rf_json_append_object(devices);

    rf_json_add_text(item, "uuid", device->uuid);
    rf_json_add_text(item, "node", device->node);
    rf_json_add_text(item, "name", device->name);
    rf_json_add_measure(item, "utilisation", device->busy_seconds / device->seconds);
    rf_json_add_measure(item, "sm_activity", device->sm_seconds / device->gpm_seconds);
    rf_json_add_measure(item, "tensor_activity", device->tensor_seconds / device->gpm_seconds);
    rf_json_add_measure(item, "used_seconds", device->used_seconds);
    rf_json_add_number(item, "energy_kwh", rf_kilowatt_hours(device->joules));
    json_object_object_add(item, "mig", json_object_new_boolean(device->is_slice));
    json_object_object_add(
        item, "shared",
        isnan(device->shared_seconds) ? NULL : json_object_new_boolean(device->is_shared));
    rf_json_add_measure(item, "peak_memory_bytes", device->peak_memory);
    rf_json_add_measure(item, "memory_bytes", device->memory);
}

static void add_lists(const struct rf_records *records, const struct rf_job_metrics *job,
                      json_object *report)
{
    json_object *epochs = rf_json_add_array(report, "epochs"), *worlds, *devices;

    add_rungs(rf_json_add_array(report, "rungs"), records);
    worlds = rf_json_add_array(report, "worlds");
    for (size_t i = 0; i < records->world_count; i++) {
        const struct rf_world_record *world = &records->worlds[i];

        add_world(worlds, records, world, job);
        for (size_t j = 0; j < world->epoch_count; j++)
            add_epoch(epochs, world->series, &world->epochs[j]);
    }
    devices = rf_json_add_array(report, "devices");
    for (size_t i = 0; i < records->device_count; i++)
        add_device(devices, &records->devices[i]);
}

json_object *rf_report_of_records(const struct rf_records *records)
{
    const struct rf_allocation_record none = {0};
    const struct rf_allocation_record *latest =
        records->allocation_count ? &records->allocations[records->allocation_count - 1] : &none;
    struct rf_verdict verdict = rf_diagnose_job(records);
    struct rf_ledger ledger = verdict.facts.metrics.ledger;
    const struct rf_gpu_use *gpus = &verdict.facts.job.gpus;
    struct rf_ledger steady = rf_ledger_of_steady_state(&ledger.steady);
    json_object *report = begin_job(records, latest);

    rf_json_add_count_or_null(report, "job_id", records->search_name ? 0 : latest->id);
    rf_json_add_text(report, "user", records->allocation_count ? rf_user_name(latest->user) : NULL);
    rf_json_add_text(report, "cluster", latest->cluster);
    rf_json_add_text(report, "partition", latest->partition);
    rf_json_add_text(report, "submit_dir", latest->submit_dir);
    describe_times(records, report);
    json_object_object_add(report, "stopped",
                           json_object_new_boolean(latest->state == RF_JOB_ENDED &&
                                                   !verdict.facts.metrics.failure.world &&
                                                   was_stopped(records)));
    rf_ledger_describe(&ledger, report);
    rf_json_add_measure(report, "duty_of_all_gpus",
                        rf_duty_of(&ledger.steady) * fmin(gpus->used / gpus->held, 1));
    rf_json_add_measure(report, "whole_job_duty", ledger.parts[RF_PART_COMPUTE] / ledger.total);
    json_object_object_add(report, "steady_ledger",
                           steady.total > 0 ? rf_ledger_json(&steady) : NULL);
    add_steps_of_job(records, report);
    rf_verdict_describe(&verdict, report);
    add_failure(records, &verdict.facts.metrics.failure, report);
    rf_resources_describe(records, &verdict, report);
    add_lists(records, &verdict.facts.job, report);
    return report;
}

json_object *rf_report_of_log(const struct rf_duty_log *log, const char *path)
{
    json_object *epochs = json_object_new_array();
    json_object *report =
        begin_report("log", rf_message_of("%s", basename(path)).text, &log->warnings);
    struct rf_ledger ledger;

    for (size_t i = 0; i < log->count; i++)
        add_epoch(epochs, NULL, &log->epochs[i]);
    ledger = rf_ledger_of_training(&log->known);
    rf_ledger_describe(&ledger, report);
    json_object_object_add(report, "epochs", epochs);
    return report;
}
