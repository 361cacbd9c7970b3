#include "lib/records/node_reader.h"

#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"

/* Of the time watched. A node's health check, or the last moments of the job before, is less. */
#define SHARED 0.01

static void clear_device(struct rf_device_record *device)
{
    free(device->uuid);
    free(device->name);
    free(device->node);
    free(device->id);
}

void rf_device_line_read(struct rf_records *records, size_t first,
                         const struct rf_record_file *lines, const char *node, bool by_script)
{
    char *uuid = rf_line_text(lines, "uuid", NULL);
    double seconds = rf_line_amount(lines, "seconds"), until = rf_line_amount(lines, "time");
    size_t index = first;
    struct rf_device_record *device;

    while (uuid && index < records->device_count && strcmp(records->devices[index].uuid, uuid) != 0)
        index++;
    if (!uuid || isnan(until) || index - first >= RF_MAX_GPUS_PER_NODE) {
        free(uuid);
        return;
    }
    device = index < records->device_count ? &records->devices[index]
                                           : RF_APPEND(records->devices, records->device_count);
    clear_device(device);
    *device = (struct rf_device_record){
        .uuid = uuid,
        .name = rf_line_text(lines, "name", NULL),
        .node = rf_format("%s", node),
        .id = rf_line_text(lines, "id", NULL),
        .is_slice = rf_line_amount(lines, "slice") > 0,
        .is_second_choice = by_script && isnan(rf_line_amount(lines, "from")),
        .from = fmin(rf_line_amount(lines, "from"), until - fmax(seconds, 0)),
        .until = until,
        .watched_seconds = fmax(rf_line_amount(lines, "watched_seconds"), seconds),
        .used_seconds = rf_line_amount(lines, "used_seconds"),
        .shared_seconds = rf_line_amount(lines, "shared_seconds"),
        .seconds = seconds,
        .busy_seconds = rf_line_amount(lines, "busy_seconds"),
        .gpm_seconds = rf_line_amount(lines, "gpm_seconds"),
        .sm_seconds = rf_line_amount(lines, "sm_seconds"),
        .tensor_seconds = rf_line_amount(lines, "tensor_seconds"),
        .joules = rf_line_amount(lines, "joules"),
        .busy_at = rf_line_amount(lines, "busy_at"),
        .worked_at = rf_line_amount(lines, "worked_at"),
        .memory = rf_line_amount(lines, "memory"),
        .peak_memory = rf_line_amount(lines, "peak_memory"),
    };
}

void rf_node_line_read(struct rf_records *records, size_t first, const struct rf_record_file *lines,
                       const char *node)
{
    struct rf_node_record *record = first < records->node_count
                                        ? &records->nodes[first]
                                        : RF_APPEND(records->nodes, records->node_count);

    *record = (struct rf_node_record){
        .peak_memory = rf_line_amount(lines, "peak_memory"),
        .memory_limit = rf_line_amount(lines, "memory_limit"),
        .oom_kills = rf_line_amount(lines, "oom_kills"),
        .shm_size = rf_line_amount(lines, "shm_size"),
        .shm_peak = rf_line_amount(lines, "shm_peak"),
    };
    rf_span_copy(rf_span_of(node), record->name, sizeof(record->name));
}

static int by_device_and_start(const void *left, const void *right)
{
    const struct rf_device_record *a = left, *b = right;
    int order = strcmp(a->node, b->node);

    if (!order)
        order = strcmp(a->uuid, b->uuid);
    if (!order)
        order = a->is_second_choice - b->is_second_choice;
    return order ? order : RF_COMPARE(a->from, b->from);
}

/* Each monitor counts all of the job's processes, so only the time that `sum` lacks is added. */
static void add_device(struct rf_device_record *sum, const struct rf_device_record *next)
{
    double share = next->from >= sum->until ? 1
                   : next->until > sum->until
                       ? (next->until - sum->until) / (next->until - next->from)
                       : 0;

    if (next->is_second_choice != sum->is_second_choice)
        share = 0;
    sum->until = fmax(sum->until, next->until);
    sum->watched_seconds = rf_sum(sum->watched_seconds, share * next->watched_seconds);
    sum->used_seconds = rf_sum(sum->used_seconds, share * next->used_seconds);
    sum->shared_seconds = rf_sum(sum->shared_seconds, share * next->shared_seconds);
    sum->seconds = rf_sum(sum->seconds, share * next->seconds);
    sum->busy_seconds = rf_sum(sum->busy_seconds, share * next->busy_seconds);
    sum->gpm_seconds = rf_sum(sum->gpm_seconds, share * next->gpm_seconds);
    sum->sm_seconds = rf_sum(sum->sm_seconds, share * next->sm_seconds);
    sum->tensor_seconds = rf_sum(sum->tensor_seconds, share * next->tensor_seconds);
    sum->joules = rf_sum(sum->joules, share * next->joules);
    sum->busy_at = fmax(sum->busy_at, next->busy_at);
    sum->worked_at = fmax(sum->worked_at, next->worked_at);
    sum->memory = fmax(sum->memory, next->memory);
    sum->peak_memory = fmax(sum->peak_memory, next->peak_memory);
    /* A short step can fall between two samples of the script's monitor. */
    if (sum->used_seconds < next->used_seconds)
        sum->used_seconds = next->used_seconds;
}

static void join_devices(struct rf_records *records)
{
    size_t kept = 0;

    RF_SORT(records->devices, records->device_count, by_device_and_start);
    for (size_t i = 0; i < records->device_count; i++) {
        struct rf_device_record *device = &records->devices[i];

        if (kept && strcmp(records->devices[kept - 1].uuid, device->uuid) == 0) {
            add_device(&records->devices[kept - 1], device);
            clear_device(device);
        } else {
            records->devices[kept++] = *device;
        }
    }
    records->device_count = kept;
    for (size_t i = 0; i < kept; i++) {
        struct rf_device_record *device = &records->devices[i];

        device->is_shared = device->shared_seconds > SHARED * device->watched_seconds;
        if (device->is_shared)
            device->joules = NAN;
    }
}

static int by_name(const void *left, const void *right)
{
    const struct rf_node_record *a = left, *b = right;

    return strcmp(a->name, b->name);
}

static void add_node(struct rf_node_record *sum, const struct rf_node_record *next)
{
    sum->peak_memory = fmax(sum->peak_memory, next->peak_memory);
    sum->memory_limit = fmax(sum->memory_limit, next->memory_limit);
    sum->oom_kills = fmax(sum->oom_kills, next->oom_kills);
    if (isnan(sum->shm_size) || next->shm_peak / next->shm_size > sum->shm_peak / sum->shm_size) {
        sum->shm_size = next->shm_size;
        sum->shm_peak = next->shm_peak;
    }
}

void rf_records_join_nodes(struct rf_records *records)
{
    size_t kept = 0;

    join_devices(records);
    RF_SORT(records->nodes, records->node_count, by_name);
    for (size_t i = 0; i < records->node_count; i++) {
        if (kept && by_name(&records->nodes[kept - 1], &records->nodes[i]) == 0)
            add_node(&records->nodes[kept - 1], &records->nodes[i]);
        else
            records->nodes[kept++] = records->nodes[i];
    }
    records->node_count = kept;
}

void rf_records_clear_nodes(struct rf_records *records)
{
    for (size_t i = 0; i < records->device_count; i++)
        clear_device(&records->devices[i]);
    free(records->devices);
    free(records->nodes);
}
