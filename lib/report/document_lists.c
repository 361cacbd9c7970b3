/* The lists of the report's JSON: its epochs, rungs, worlds with their ranks, and GPUs. */
#include "lib/report/document.h"
#include "planner/rungs/preview.h"

void rf_report_add_epoch(json_object *epochs, const char *series,
                         const struct rf_epoch_record *epoch)
{
    struct rf_ledger ledger = rf_ledger_of_training(&epoch->time);
    json_object *item = rf_json_append_object(epochs);

    json_object_object_add(item, "epoch", json_object_new_int64(epoch->epoch));
    rf_json_add_text(item, "series", series);
    rf_json_add_count(item, "world_size", epoch->rank_count);
    rf_json_add_measure(item, "seconds", epoch->time.seconds / epoch->rank_count);
    rf_json_add_measure(item, "samples", epoch->time.samples);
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
    rf_json_add_text(item, "node", rank->node[0] ? rank->node : NULL);
    rf_json_add_text(item, "gpu", rank->gpu[0] ? rank->gpu : NULL);
    rf_json_add_measure(item, "start", rank->start);
    rf_json_add_measure(item, "end", rank->end);
    rf_json_add_measure(item, "first_batch_seconds", rank->startup);
    rf_ledger_describe(&ledger, item);
    rf_json_add_measure(item, "cpus", rf_count_or_nan(rank->cpus));
    rf_json_add_measure(item, "peak_memory_bytes", rank->usage.peak_memory);
    add_use(item, "own", &rank->usage.own);
    rf_json_add_measure(add_use(item, "workers", &rank->usage.workers), "observed",
                        rank->usage.most_workers);
}

static void add_world(json_object *worlds, const struct rf_world_record *world,
                      const struct rf_job_metrics *job)
{
    struct rf_metrics metrics = rf_metrics_of_world(world);
    json_object *item = rf_json_append_object(worlds), *ranks;

    rf_json_add_text(item, "series", world->series);
    rf_json_add_measure(item, "rung", rf_count_or_nan(world->rung));
    rf_json_add_count(item, "world_size", world->rank_count);
    rf_json_add_measure(item, "start", world->start);
    rf_json_add_measure(item, "end", rf_world_end(world));
    rf_ledger_describe(&metrics.ledger, item);
    rf_json_add_text(item, "diagnosis", rf_diagnose(&metrics, job).diagnosis->key);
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
    rf_json_add_measure(item, "peak_memory_bytes", device->peak_memory);
    rf_json_add_measure(item, "memory_bytes", device->memory);
}

void rf_report_add_lists(const struct rf_records *records, const struct rf_job_metrics *job,
                         json_object *report)
{
    json_object *epochs = rf_json_add_array(report, "epochs"), *worlds, *devices;

    add_rungs(rf_json_add_array(report, "rungs"), records);
    worlds = rf_json_add_array(report, "worlds");
    for (size_t i = 0; i < records->world_count; i++) {
        const struct rf_world_record *world = &records->worlds[i];

        add_world(worlds, world, job);
        for (size_t j = 0; j < world->epoch_count; j++)
            rf_report_add_epoch(epochs, world->series, &world->epochs[j]);
    }
    devices = rf_json_add_array(report, "devices");
    for (size_t i = 0; i < records->device_count; i++)
        add_device(devices, &records->devices[i]);
}
