#include <stdlib.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/records/launch_reader.h"

struct monitor {
    struct rf_launch_reading *launch;
    struct rf_record_file lines;
    struct rf_rank_record common; /* what the first line says of all its ranks */
    char *host;
    bool is_rank, is_script;
    size_t first_sighting, first_device;
};

struct rf_sighting rf_sighting_make(void)
{
    struct rf_sighting sighting = {
        .rank = {.rank = RF_UNSET,
                 .world_size = RF_UNSET,
                 .cpus = RF_UNSET,
                 .planned_workers = RF_UNSET,
                 .planned_rank_cpus = RF_UNSET,
                 .startup = NAN,
                 .trained = RF_NO_TRAINING,
                 .steady_usage_seconds = NAN},
        .first_batch = NAN,
        .last_batch = NAN,
    };

    for (size_t i = 0; i < RF_USAGE_FIELDS; i++)
        *rf_usage_field(&sighting.rank.usage, i) = NAN;
    sighting.rank.steady_usage = sighting.rank.usage;
    return sighting;
}

static void copy_text(const struct rf_record_file *lines, const char *key, char *buffer,
                      size_t size)
{
    char *text = rf_line_text(lines, key, "");

    if (!rf_span_copy(rf_span_of(text), buffer, size))
        buffer[0] = '\0';
    free(text);
}

/* Groups are numbered in the order of their lines. */
static void read_group(struct monitor *monitor)
{
    struct rf_launch_reading *launch = monitor->launch;
    const struct rf_record_file *lines = &monitor->lines;
    size_t id = launch->count - monitor->first_sighting;
    struct rf_sighting *sighting;

    if (rf_line_count(lines, "id") != id || isnan(rf_line_amount(lines, "start")))
        return;
    sighting = RF_APPEND(launch->sightings, launch->count);
    *sighting = rf_sighting_make();
    sighting->rank = monitor->common;
    sighting->is_rest = id == 0 && !monitor->is_rank;
    sighting->pid = rf_line_count(lines, "pid");
    sighting->progress_name = rf_format("progress-%s-%u", monitor->host, sighting->pid);
    sighting->rank.rank = rf_line_count(lines, "rank");
    sighting->rank.world_size = rf_line_count(lines, "world_size");
    sighting->rank.cpus = rf_line_count(lines, "cpus");
    sighting->rank.start = sighting->rank.end = rf_line_amount(lines, "start");
    copy_text(lines, "gpu", sighting->rank.gpu, sizeof(sighting->rank.gpu));
}

static void read_sample(struct monitor *monitor)
{
    const struct rf_record_file *lines = &monitor->lines;
    double until = rf_line_amount(lines, "until");
    uint32_t id = rf_line_count(lines, "id");
    struct rf_sighting *sighting;
    struct rf_sample *sample;

    if (id >= monitor->launch->count - monitor->first_sighting || isnan(until))
        return;
    sighting = &monitor->launch->sightings[monitor->first_sighting + id];
    sighting->rank.end = fmax(sighting->rank.end, until); /* the clock may have been set back */
    sample = RF_APPEND(sighting->samples, sighting->sample_count);
    sample->time = sighting->rank.end;
    for (size_t i = 0; i < RF_USAGE_FIELDS; i++)
        *rf_usage_field(&sample->usage, i) = rf_line_amount(lines, rf_usage_fields[i].key);
}

static void read_gpu(struct monitor *monitor)
{
    struct rf_records *records = monitor->launch->records;
    const struct rf_record_file *lines = &monitor->lines;
    char *uuid = rf_line_text(lines, "uuid", NULL);
    size_t index = monitor->first_device;
    struct rf_device_record *device;

    while (uuid && index < records->device_count && strcmp(records->devices[index].uuid, uuid) != 0)
        index++;
    if (!uuid || index - monitor->first_device >= RF_MAX_GPUS_PER_NODE) {
        free(uuid);
        return;
    }
    if (index == records->device_count)
        *RF_APPEND(records->devices, records->device_count) =
            (struct rf_device_record){.uuid = rf_format("%s", uuid),
                                      .name = rf_line_text(lines, "name", NULL),
                                      .node = rf_format("%s", monitor->common.node),
                                      .by_script = monitor->is_script};
    device = &records->devices[index];
    device->seconds = rf_line_amount(lines, "seconds");
    device->busy_seconds = rf_line_amount(lines, "busy_seconds");
    device->memory = rf_line_amount(lines, "memory");
    device->peak_memory = rf_line_amount(lines, "peak_memory");
    free(uuid);
}

void rf_monitor_file_read(struct rf_launch_reading *launch, const char *name)
{
    struct monitor monitor = {launch, .common = rf_sighting_make().rank,
                              .first_sighting = launch->count,
                              .first_device = launch->records->device_count};
    struct rf_record_file *lines = &monitor.lines;
    bool has_ended = false;
    struct rf_span role;

    if (!rf_record_file_open(lines, launch->folder, name, &launch->records->warnings))
        return;
    role = rf_span_of(rf_json_text(lines->line, "role"));
    monitor.is_rank = rf_span_is(role, "rank");
    monitor.is_script = rf_span_is(role, "script");
    monitor.host = rf_line_text(lines, "host", "");
    monitor.common.planned_workers = rf_line_count(lines, "workers");
    monitor.common.planned_rank_cpus = rf_line_count(lines, "rank_cpus");
    copy_text(lines, "node", monitor.common.node, sizeof(monitor.common.node));
    while (rf_record_file_next(lines)) {
        if (rf_line_is(lines, "sample"))
            read_sample(&monitor);
        else if (rf_line_is(lines, "gpu"))
            read_gpu(&monitor);
        else if (rf_line_is(lines, "group"))
            read_group(&monitor);
        has_ended |= rf_line_is(lines, "end");
    }
    /* A launcher's rank that has ended is missing from the latest sample. */
    for (size_t i = monitor.first_sighting; i < launch->count; i++)
        launch->sightings[i].rank.is_open =
            !has_ended && launch->sightings[i].rank.end >=
                              launch->sightings[monitor.first_sighting].rank.end - 0.01;
    launch->is_script |= monitor.is_script;
    free(monitor.host);
    rf_record_file_close(lines);
}

static size_t samples_until(const struct rf_sighting *sighting, double time)
{
    size_t count = 0;

    while (count < sighting->sample_count && sighting->samples[count].time <= time)
        count++;
    return count;
}

void rf_sighting_sum_up(struct rf_sighting *sighting)
{
    struct rf_rank_record *rank = &sighting->rank;
    struct rf_sample birth = {.time = rank->start}, *from = &birth, *to;
    size_t before = samples_until(sighting, sighting->first_batch);
    size_t until_end = samples_until(sighting, sighting->last_batch);

    if (!sighting->sample_count)
        return;
    to = &sighting->samples[sighting->sample_count - 1];
    rank->usage = to->usage;
    rank->holds_from = sighting->samples[0].time;
    rank->holds_until = fmax(sighting->last_batch,
                             (to->usage.memory == 0 && to > sighting->samples ? to - 1 : to)->time);
    for (size_t i = 0; sighting->is_rest && i < sighting->sample_count; i++)
        *RF_APPEND(rank->levels, rank->level_count) =
            (struct rf_memory_level){sighting->samples[i].time, sighting->samples[i].usage.memory};
    /* The samples just inside the steady state; if there are no two, those around it. */
    if (until_end >= before + 2) {
        from = &sighting->samples[before];
        to = &sighting->samples[until_end - 1];
    } else if (!isnan(sighting->last_batch)) {
        from = before ? &sighting->samples[before - 1] : from;
        to = until_end < sighting->sample_count ? &sighting->samples[until_end] : to;
    }
    if (!(to->time > from->time))
        return;
    rank->steady_usage_seconds = to->time - from->time;
    for (size_t i = 0; i < RF_USAGE_FIELDS; i++) {
        double increase = *rf_usage_field(&to->usage, i) - *rf_usage_field(&from->usage, i);

        *rf_usage_field(&rank->steady_usage, i) = increase < 0 ? 0 : increase;
    }
}
