#include "lib/report/metrics.h"

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"

/* Of a rank's time: how far it must stand out from the median of the others. */
#define STRAGGLER_GAP 0.15
/* Of the time watched: workers that were active for less did no part of the loading. */
#define LEAST_LOADING 0.1

struct rf_metrics rf_metrics_empty(void)
{
    struct rf_metrics metrics = {.ledger = rf_ledger_empty(),
                                 .trained = RF_NO_TRAINING,
                                 .usage_seconds = NAN,
                                 .planned_workers = NAN,
                                 .planned_rank_cpus = NAN,
                                 .observed_workers = NAN};

    for (size_t i = 0; i < RF_USAGE_FIELDS; i++)
        *rf_usage_field(&metrics.usage, i) = NAN;
    return metrics;
}

void rf_metrics_add(struct rf_metrics *sum, const struct rf_metrics *part)
{
    struct rf_usage usage = part->usage;

    rf_ledger_add(&sum->ledger, &part->ledger);
    sum->rank_count += part->rank_count;
    rf_training_time_add(&sum->trained, &part->trained);
    for (size_t i = 0; i < RF_USAGE_FIELDS; i++)
        *rf_usage_field(&sum->usage, i) =
            rf_sum(*rf_usage_field(&sum->usage, i), *rf_usage_field(&usage, i));
    sum->usage_seconds = rf_sum(sum->usage_seconds, part->usage_seconds);
    sum->planned_workers = fmax(sum->planned_workers, part->planned_workers);
    sum->planned_rank_cpus = fmax(sum->planned_rank_cpus, part->planned_rank_cpus);
    sum->observed_workers = fmax(sum->observed_workers, part->observed_workers);
    if (part->straggler.lost_seconds > sum->straggler.lost_seconds)
        sum->straggler = part->straggler;
}

/* Under tensor and pipeline parallelism some ranks have no workers, and wait by design. */
static bool loads(const struct rf_rank_record *rank, bool some_have_workers)
{
    return rank->planned_workers || !some_have_workers;
}

struct rank_share {
    double share;
    const struct rf_rank_record *rank;
};

static int by_share(const void *left, const void *right)
{
    const struct rank_share *a = left, *b = right;

    return RF_COMPARE(a->share, b->share);
}

/* The straggler is the rank that waits most for data, or least in collectives. */
static struct rf_straggler find_straggler(const struct rf_world_record *world,
                                          bool some_have_workers, bool by_data)
{
    struct rank_share *all = rf_allocate(world->rank_count, sizeof(*all));
    struct rf_straggler found = {0};
    double seconds = 0;
    size_t count = 0;

    for (size_t i = 0; i < world->rank_count; i++) {
        const struct rf_rank_record *rank = &world->ranks[i];
        double share =
            (by_data ? rank->trained.data : rank->trained.collectives) / rank->trained.seconds;

        if (loads(rank, some_have_workers) && isfinite(share)) {
            all[count++] = (struct rank_share){by_data ? -share : share, rank};
            seconds += rank->trained.seconds;
        }
    }
    qsort(all, count, sizeof(*all), by_share);
    if (count > 1) {
        double own = fabs(all[0].share), others = fabs(all[(count + 1) / 2].share);
        double gap = fabs(own - others);

        /* Where all wait for data, the loader is the cause and no one rank. */
        if (gap >= STRAGGLER_GAP && (!by_data || others < gap / 2))
            found = (struct rf_straggler){world, all[0].rank, by_data, own, others, gap * seconds};
    }
    free(all);
    return found;
}

struct rf_metrics rf_metrics_of_world(const struct rf_world_record *world)
{
    struct rf_metrics metrics = rf_metrics_empty();
    bool some_have_workers = false;

    for (size_t i = 0; i < world->rank_count; i++)
        some_have_workers |= world->ranks[i].planned_workers != 0;
    for (size_t i = 0; i < world->rank_count; i++) {
        const struct rf_rank_record *rank = &world->ranks[i];
        struct rf_metrics part = {.ledger = rf_ledger_empty(),
                                  .rank_count = 1,
                                  .trained = rank->trained,
                                  .usage = rank->steady_usage,
                                  .usage_seconds = rank->steady_usage_seconds,
                                  .planned_workers = rf_count_or_nan(rank->planned_workers),
                                  .planned_rank_cpus = rf_count_or_nan(rank->planned_rank_cpus),
                                  .observed_workers = rank->usage.most_workers};

        if (loads(rank, some_have_workers))
            rf_metrics_add(&metrics, &part);
    }
    metrics.ledger = rf_ledger_of_world(world);
    metrics.straggler = find_straggler(world, some_have_workers, true);
    if (!metrics.straggler.world)
        metrics.straggler = find_straggler(world, some_have_workers, false);
    return metrics;
}

struct rf_averages rf_averages_of(const struct rf_metrics *metrics)
{
    const struct rf_usage *usage = &metrics->usage;
    double seconds = metrics->usage_seconds, startup = metrics->ledger.parts[RF_PART_STARTUP];
    bool has_workers = usage->loading_seconds > LEAST_LOADING * seconds;

    return (struct rf_averages){
        .seconds = metrics->trained.seconds / metrics->rank_count,
        .data = metrics->trained.data / metrics->trained.seconds,
        .startup = startup / rf_sum(startup, metrics->ledger.steady.seconds),
        .workers = has_workers      ? usage->active_seconds / usage->loading_seconds
                   : isnan(seconds) ? NAN
                                    : 0,
        .busy = has_workers ? usage->active_cpu / usage->active_seconds : usage->own.cpu / seconds,
        .waiting = has_workers ? usage->workers.cpu_wait / usage->active_seconds
                               : usage->own.cpu_wait / seconds,
        .own_cpus = usage->own.cpu / seconds,
        .used_cpus = (usage->own.cpu + usage->workers.cpu) / seconds,
        .bytes_per_second = (has_workers ? usage->workers : usage->own).bytes_read / seconds,
    };
}

struct rf_job_metrics rf_metrics_of_job(const struct rf_records *records)
{
    struct rf_job_metrics job = {NAN, NAN, NAN};
    double seconds = 0, busy = 0;

    for (size_t i = 0; i < records->device_count; i++) {
        seconds = rf_sum(seconds, records->devices[i].seconds);
        busy = rf_sum(busy, records->devices[i].busy_seconds);
    }
    job.utilisation = busy / seconds;
    for (size_t i = 0; i < records->allocation_count; i++) {
        const struct rf_allocation_record *allocation = &records->allocations[i];

        job.shortfall = fmax(job.shortfall, allocation->shortfall);
        if (allocation->id)
            job.cpus_per_gpu = fmin(job.cpus_per_gpu, allocation->cpus / allocation->gpus);
    }
    return job;
}
