#include "lib/report/verdict/gpu_use.h"

#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/report/verdict/worlds.h"

/* Of the time watched. JAX and TensorFlow open every GPU that they see, and then use one. */
#define TRACE_OF_WORK 0.01
/* NVML averages over up to a second, so a shorter look can miss all the work. */
#define SECONDS_TO_SEE_REST 2.0

double rf_allocation_seconds(const struct rf_allocation_record *allocation)
{
    return fmax(allocation->end - allocation->start - fmax(allocation->paused, 0), 0);
}

struct change {
    double time, ranks, trainings;
};

static int by_time(const void *left, const void *right)
{
    const struct change *a = left, *b = right;

    return a->time != b->time ? RF_COMPARE(a->time, b->time) : RF_COMPARE(a->ranks, b->ranks);
}

/* A step of many ranks that only prepares the data says nothing of the training's GPUs. */
static double most_ranks(const struct rf_records *records)
{
    struct change *changes = rf_allocate(2 * records->world_count, sizeof(*changes));
    double ranks = 0, trainings = 0, most = NAN, most_in_training = NAN;

    for (size_t i = 0; i < records->world_count; i++) {
        const struct rf_world_record *world = &records->worlds[i];
        double size = (double)world->rank_count + rf_missing_ranks(world);
        double trains = rf_world_has_trained(world);

        changes[2 * i] = (struct change){world->start, size, trains};
        changes[2 * i + 1] =
            (struct change){fmax(rf_world_end(world), world->start + 1e-3), -size, -trains};
    }
    qsort(changes, 2 * records->world_count, sizeof(*changes), by_time);
    for (size_t i = 0; i < 2 * records->world_count; i++) {
        ranks += changes[i].ranks;
        trainings += changes[i].trainings;
        most = fmax(most, ranks);
        most_in_training = trainings > 0 ? fmax(most_in_training, ranks) : most_in_training;
    }
    free(changes);
    return isnan(most_in_training) ? most : most_in_training;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* The nodes on which a monitor saw a process. NAN if some rank may have run elsewhere, which a lone
 * one that ended before the first sample has not. */
static double nodes_with_processes(const struct rf_records *records)
{
    const char **names = NULL;
    size_t count = 0;
    double distinct = 0;

    for (size_t i = 0; i < records->world_count + records->rest_count; i++) {
        const struct rf_world_record *world = i < records->world_count
                                                  ? &records->worlds[i]
                                                  : &records->rests[i - records->world_count];

        for (size_t j = 0; j < world->rank_count; j++)
            if (world->ranks[j].node[0] || world->rank_count > 1)
                *RF_APPEND(names, count) = world->ranks[j].node;
        if (rf_missing_ranks(world) > 0)
            distinct = NAN;
    }
    RF_SORT(names, count, by_name);
    for (size_t i = 0; i < count; i++)
        distinct += !names[i][0] ? NAN : (double)(i == 0 || strcmp(names[i], names[i - 1]) != 0);
    free(names);
    return count ? distinct : NAN;
}

static double busy_share(const struct rf_device_record *device)
{
    return device->busy_seconds / device->seconds;
}

/* A MIG slice has no utilisation, so there a process has to do. */
static bool was_used(const struct rf_device_record *device)
{
    return isnan(busy_share(device))
               ? device->used_seconds > 0
               : busy_share(device) >= TRACE_OF_WORK && device->used_seconds != 0;
}

/* A tiny model may show no utilisation, so a GPU with a process is idle only beside a busy one. */
static bool was_untouched(const struct rf_device_record *device, bool another_was_used)
{
    return device->watched_seconds >= SECONDS_TO_SEE_REST &&
           (device->used_seconds == 0 ||
            (another_was_used && device->seconds > 0 && device->busy_seconds == 0));
}

/* Summed over the ranks. */
static double steady_seconds(const struct rf_records *records)
{
    double seconds = NAN;

    for (size_t i = 0; i < records->world_count; i++)
        for (size_t j = 0; j < records->worlds[i].rank_count; j++)
            seconds = rf_sum(seconds, records->worlds[i].ranks[j].trained.seconds);
    return seconds;
}

static bool may_be_starting(const struct rf_records *records, const struct rf_gpu_use *use)
{
    return records->allocation_count &&
           records->allocations[records->allocation_count - 1].state != RF_JOB_ENDED &&
           use->seconds < RF_SECONDS_TO_START && isnan(steady_seconds(records));
}

static bool was_meant_for_ranks(const struct rf_records *records)
{
    for (size_t i = 0; i < records->world_count; i++)
        if (records->worlds[i].rank_count > 1 && rf_world_has_trained(&records->worlds[i]))
            return true;
    return records->allocations[0].has_planned_ranks;
}

static void count_used(const struct rf_records *records, struct rf_gpu_use *use)
{
    /* A requeued job may get other GPUs each time. */
    double weight = fmin(use->held / (double)records->device_count, 1);
    double at_work = 0, untouched = 0, used_seconds = 0;

    for (size_t i = 0; i < records->device_count; i++) {
        at_work += was_used(&records->devices[i]);
        used_seconds += was_used(&records->devices[i]) ? records->devices[i].used_seconds : 0;
    }
    if (at_work == 0 && use->may_be_starting)
        return;
    for (size_t i = 0; i < records->device_count; i++)
        untouched += was_untouched(&records->devices[i], at_work > 0);
    untouched = floor(untouched * weight);
    if (use->nodes_used < use->nodes)
        untouched += floor(use->held / use->nodes) * (use->nodes - use->nodes_used);
    /* Trainings that follow one another, each on another GPU, use one at a time. */
    at_work = round(fmin(at_work * weight, use->ranks * used_seconds / steady_seconds(records)));
    use->used = at_work > use->ranks ? at_work : use->ranks;
    if (use->ranks > 0)
        use->gpus_per_rank = use->used / use->ranks;
    if (use->ranks > 0 || untouched > 0)
        use->used = fmax(fmin(use->used, use->held - untouched), 0);
    use->is_meant_for_ranks = was_meant_for_ranks(records);
    /* A lone process may drive all the GPUs that it sees, as under nn.DataParallel. */
    if (!use->is_meant_for_ranks && !records->device_count && use->ranks > 0 &&
        use->held - untouched > use->ranks) {
        use->in_doubt = use->held - untouched - use->ranks;
        use->used = untouched > 0 ? use->held - untouched : NAN;
    }
}

struct rf_gpu_use rf_gpu_use_of(const struct rf_records *records)
{
    double none = records->device_count ? 0 : NAN;
    struct rf_gpu_use use = {.held = NAN,
                             .used = NAN,
                             .ranks = records->ranks_are_guessed ? NAN : most_ranks(records),
                             .gpus_per_rank = 1,
                             .nodes = NAN,
                             .nodes_used = nodes_with_processes(records),
                             .watched_seconds = none,
                             .busy_seconds = none,
                             .sm_seconds = none,
                             .joules = none};

    for (size_t i = 0; i < records->allocation_count; i++) {
        use.held = fmax(use.held, records->allocations[i].gpus);
        use.nodes = fmax(use.nodes, records->allocations[i].nodes);
        use.seconds += rf_allocation_seconds(&records->allocations[i]);
    }
    for (size_t i = 0; i < records->device_count; i++) {
        const struct rf_device_record *device = &records->devices[i];

        use.watched_seconds += device->seconds;
        use.busy_seconds += device->seconds > 0 ? device->busy_seconds : NAN;
        use.sm_seconds += device->gpm_seconds > 0 ? device->sm_seconds : NAN;
        use.joules += device->joules;
    }
    if ((double)records->device_count < use.held)
        use.joules = NAN;
    use.may_be_starting = may_be_starting(records, &use);
    /* A search's worlds differ in size, and may be jobs of their own. */
    if (use.held > 0 && records->world_count && !records->search_name)
        count_used(records, &use);
    return use;
}
