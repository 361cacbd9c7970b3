#include "lib/report/resources.h"

#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/report/figures.h"

#define NEARLY_USED_UP 0.9
#define GPU_NEARLY_USED_UP 0.97 /* frameworks keep what they have freed */
#define MEMORY_HEADROOM 1.25
#define JOULES_IN_KWH 3.6e6
#define CLOCK_SLACK 0.01 /* seconds between the lines of one sample */

/* Amounts that are held for a while, each in some place. */
struct changes {
    struct change {
        const char *place;
        double time, amount;
    } * items;
    size_t count;
};

static void hold(struct changes *changes, const char *place, double start, double end,
                 double amount)
{
    if (isnan(amount))
        return;
    *RF_APPEND(changes->items, changes->count) = (struct change){place, start, amount};
    *RF_APPEND(changes->items, changes->count) =
        (struct change){place, fmax(end, start + 1e-3), -amount};
}

static int by_place_and_time(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    int order = strcmp(a->place, b->place);

    if (!order)
        order = RF_COMPARE(a->time, b->time);
    return order ? order : RF_COMPARE(a->amount, b->amount);
}

/* The most that one place held at a time; NAN if none held anything. It frees the changes. */
static double highest(struct changes changes)
{
    double held = 0, most = NAN;

    RF_SORT(changes.items, changes.count, by_place_and_time);
    for (size_t i = 0; i < changes.count; i++) {
        held += changes.items[i].amount;
        most = fmax(most, held);
    }
    free(changes.items);
    return most;
}

/* A search's jobs run side by side, and a requeued job's allocations one after another. */
static double most_of_allocations(const struct rf_records *records, size_t offset)
{
    struct changes changes = {0};

    for (size_t i = 0; i < records->allocation_count; i++) {
        const struct rf_allocation_record *allocation = &records->allocations[i];
        double amount;

        memcpy(&amount, (const char *)allocation + offset, sizeof(amount));
        hold(&changes, "", allocation->start, allocation->end, amount);
    }
    return highest(changes);
}

#define MOST_OF(records, field) \
    most_of_allocations(records, offsetof(struct rf_allocation_record, field))

struct use {
    double cpu_seconds;
    struct changes memory;
    double highest_rest; /* its peak may lie between its levels */
};

static void hold_rank(struct use *use, const struct rf_rank_record *rank)
{
    hold(&use->memory, rank->node, rank->holds_from, rank->holds_until, rank->usage.peak_memory);
}

/* Levels count and not the peak, which would add a script's preparations to its training. */
static void hold_rest(struct use *use, const struct rf_rank_record *rest)
{
    for (size_t i = 1; i < rest->level_count; i++)
        hold(&use->memory, rest->node, rest->levels[i - 1].since,
             rest->levels[i].since - CLOCK_SLACK, rest->levels[i - 1].bytes);
    use->highest_rest = fmax(use->highest_rest, rest->usage.peak_memory);
}

static void add_use(struct use *use, const struct rf_world_record *worlds, size_t count,
                    void (*hold_memory)(struct use *, const struct rf_rank_record *))
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < worlds[i].rank_count; j++) {
            const struct rf_rank_record *rank = &worlds[i].ranks[j];

            use->cpu_seconds =
                rf_sum(use->cpu_seconds, rank->usage.own.cpu + rank->usage.workers.cpu);
            hold_memory(use, rank);
        }
    }
}

double rf_kilowatt_hours(double joules)
{
    return round(joules) / JOULES_IN_KWH;
}

static void warn_of_memory(const struct rf_records *records, json_object *memory,
                           json_object *report)
{
    double granted = rf_json_number(memory, "granted_bytes");
    double peak = rf_json_number(memory, "peak_bytes"), kills = rf_json_number(memory, "oom_kills");
    bool in_slurm = records->allocation_count && records->allocations[0].id;
    double fullest = NAN;

    if (kills > 0)
        rf_json_append_text(report, "warnings", "The kernel killed %.0f process%s for memory.",
                            kills, kills == 1 ? "" : "es");
    if (peak >= NEARLY_USED_UP * granted) {
        rf_json_append_text(report, "warnings", "Memory was %s: %s of %s on a node.%s",
                            peak > granted ? "overdrawn" : "nearly used up",
                            rf_figure_bytes(peak).text, rf_figure_bytes(granted).text,
                            rf_json_number(json_object_object_get(report, "workers"), "observed") >
                                    0
                                ? " Each further worker takes more."
                                : "");
        if (in_slurm)
            rf_json_append_text(report, "suggested_options", "--mem=%.0fM",
                                ceil(fmax(peak, granted) * MEMORY_HEADROOM / 0x1p20));
    }
    for (size_t i = 0; i < records->device_count; i++)
        fullest = fmax(fullest, records->devices[i].peak_memory / records->devices[i].memory);
    if (fullest >= GPU_NEARLY_USED_UP)
        rf_json_append_text(report, "warnings",
                            "A GPU's memory was %s full, counting what the framework keeps cached.",
                            rf_figure_percent(fullest).text);
}

/* The cgroup also counts what no process holds, such as files in /dev/shm. */
static json_object *describe_memory(const struct rf_records *records, double peak_of_processes,
                                    json_object *report)
{
    json_object *object = rf_json_add_object(report, "memory");
    double granted = NAN, limit = NAN, peak = NAN, kills = NAN;
    const struct rf_node_record *fullest = NULL;

    for (size_t i = 0; i < records->allocation_count; i++)
        granted = fmax(granted, records->allocations[i].memory);
    for (size_t i = 0; i < records->node_count; i++) {
        const struct rf_node_record *node = &records->nodes[i];

        limit = fmax(limit, node->memory_limit);
        peak = fmax(peak, node->peak_memory);
        kills = rf_sum(kills, node->oom_kills);
        if (node->shm_peak >= 0 && (!fullest || node->shm_peak > fullest->shm_peak))
            fullest = node;
    }
    rf_json_add_measure(object, "granted_bytes", isnan(granted) ? limit : granted);
    rf_json_add_measure(object, "peak_bytes", isnan(peak) ? peak_of_processes : peak);
    rf_json_add_text(object, "source",
                     !isnan(peak)                ? "cgroup"
                     : !isnan(peak_of_processes) ? "processes"
                                                 : NULL);
    rf_json_add_measure(object, "oom_kills", kills);
    rf_json_add_measure(object, "shm_bytes", fullest ? fullest->shm_size : NAN);
    rf_json_add_measure(object, "shm_peak_bytes", fullest ? fullest->shm_peak : NAN);
    return object;
}

/* Outside Slurm nothing is held, and a command's GPUs are those that it used. */
static void describe_gpus(const struct rf_records *records, const struct rf_gpu_use *use,
                          json_object *report)
{
    double gpus = MOST_OF(records, gpus);

    if (isnan(gpus) && records->device_count && records->allocation_count &&
        !records->allocations[0].id)
        gpus = (double)records->device_count;
    rf_json_add_measure(report, "gpus", gpus);
    rf_json_add_measure(report, "gpus_used", use->used);
    rf_json_add_number(report, "energy_kwh", rf_kilowatt_hours(use->joules));
}

void rf_resources_describe(const struct rf_records *records, const struct rf_verdict *verdict,
                           json_object *report)
{
    const struct rf_metrics *metrics = &verdict->facts.metrics;
    struct use use = {.cpu_seconds = NAN, .highest_rest = NAN};
    json_object *object;

    add_use(&use, records->worlds, records->world_count, hold_rank);
    add_use(&use, records->rests, records->rest_count, hold_rest);
    describe_gpus(records, &verdict->facts.job.gpus, report);
    rf_json_add_measure(report, "nodes", MOST_OF(records, nodes));
    object = rf_json_add_object(report, "cpus");
    rf_json_add_measure(object, "planned", MOST_OF(records, planned_cpus));
    rf_json_add_measure(object, "granted", MOST_OF(records, cpus));
    rf_json_add_measure(object, "used", use.cpu_seconds / rf_json_number(report, "seconds"));
    object = rf_json_add_object(report, "workers");
    rf_json_add_measure(object, "planned", metrics->planned_workers);
    rf_json_add_measure(object, "observed", metrics->observed_workers);
    rf_json_add_measure(object, "suggested", verdict->need.workers);
    object = describe_memory(records, fmax(highest(use.memory), use.highest_rest), report);
    /* The verdict has said it already, and has its own --mem. */
    if (verdict->diagnosis != &rf_memory_ran_out)
        warn_of_memory(records, object, report);
}
