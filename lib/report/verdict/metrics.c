#include "lib/report/verdict/metrics.h"

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"

/* Of a rank's time: how far it must stand out from the median of the others. */
#define STRAGGLER_GAP 0.15
/* Of the time watched: workers that were active for less did no part of the loading. */
#define LEAST_LOADING 0.1
/* A GPU is slow if it ran for less than this share of the others' time, while they hardly rested.
 */
#define SLOW_GPU 0.7
#define HARDLY_RESTS 0.9
#define SECONDS_TO_JUDGE_GPUS 2.0 /* NVML averages over up to a second. */

struct rf_metrics rf_metrics_empty(void)
{
    struct rf_metrics metrics = {.ledger = rf_ledger_empty(),
                                 .trained = RF_NO_TRAINING,
                                 .settled_data = NAN,
                                 .usage_seconds = NAN,
                                 .planned_workers = NAN,
                                 .planned_rank_cpus = NAN,
                                 .observed_workers = NAN,
                                 .worker_cpus = NAN};

    for (size_t i = 0; i < RF_USAGE_FIELDS; i++)
        *rf_usage_field(&metrics.usage, i) = NAN;
    return metrics;
}

static bool is_needier(const struct rf_loader_record *one, const struct rf_loader_record *other)
{
    if (!one->limit[0] != !other->limit[0])
        return one->limit[0];
    return !other->state[0] || one->workers > other->workers;
}

void rf_metrics_add(struct rf_metrics *sum, const struct rf_metrics *part)
{
    struct rf_usage usage = part->usage;

    rf_ledger_add(&sum->ledger, &part->ledger);
    sum->gpus += part->gpus;
    sum->validation += part->validation;
    sum->saving += part->saving;
    sum->exchange += part->exchange;
    sum->rank_count += part->rank_count;
    rf_training_time_add(&sum->trained, &part->trained);
    for (size_t i = 0; i < RF_USAGE_FIELDS; i++)
        *rf_usage_field(&sum->usage, i) =
            rf_sum(*rf_usage_field(&sum->usage, i), *rf_usage_field(&usage, i));
    sum->settled_data = rf_sum(sum->settled_data, part->settled_data);
    sum->usage_seconds = rf_sum(sum->usage_seconds, part->usage_seconds);
    sum->planned_workers = fmax(sum->planned_workers, part->planned_workers);
    sum->planned_rank_cpus = fmax(sum->planned_rank_cpus, part->planned_rank_cpus);
    sum->observed_workers = fmax(sum->observed_workers, part->observed_workers);
    sum->worker_cpus = fmax(sum->worker_cpus, part->worker_cpus);
    if (is_needier(&part->loader, &sum->loader))
        sum->loader = part->loader;
    if (part->straggler.lost_seconds > sum->straggler.lost_seconds)
        sum->straggler = part->straggler;
}

/* A world as its ranks are compared. */
struct peers {
    const struct rf_world_record *world;
    bool some_have_workers, some_have_loaders;
    double validation, saving; /* the longest of any rank */
};

static bool has_loader(const struct rf_rank_record *rank)
{
    return rf_split_seconds(&rank->trained) > rank->trained.seconds / 2;
}

/* Under tensor and pipeline parallelism some ranks have no workers or no loader, and wait by design
 * for those that have. */
static bool loads(const struct rf_rank_record *rank, const struct peers *peers)
{
    if (peers->some_have_loaders && rank->trained.unsplit > 0 && !has_loader(rank))
        return false;
    return rank->planned_workers || !peers->some_have_workers;
}

/* A rank that does not validate or save waits in its next collective for one that does. */
static struct rf_training_time own_time(const struct rf_rank_record *rank,
                                        const struct peers *peers)
{
    struct rf_training_time time = rank->trained;
    double lag =
        peers->validation - fmax(time.validation, 0) + peers->saving - fmax(time.saving, 0);
    double waited = fmin(lag, fmax(time.collectives, 0));

    time.seconds -= waited;
    time.collectives -= waited;
    time.unsplit -= fmin(waited, time.unsplit);
    return time;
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
static struct rf_straggler find_straggler(const struct peers *peers, bool by_data)
{
    const struct rf_world_record *world = peers->world;
    struct rank_share *all = rf_allocate(world->rank_count, sizeof(*all));
    struct rf_straggler found = {0};
    double seconds = 0;
    size_t count = 0;

    for (size_t i = 0; i < world->rank_count; i++) {
        const struct rf_rank_record *rank = &world->ranks[i];
        struct rf_training_time time = own_time(rank, peers);
        double share = (by_data ? time.data : time.collectives) / time.seconds;

        if (loads(rank, peers) && isfinite(share)) {
            all[count++] = (struct rank_share){by_data ? -share : share, rank};
            seconds += time.seconds;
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

struct rf_metrics rf_metrics_of_world(const struct rf_world_record *world, double gpus_per_rank)
{
    struct rf_metrics metrics = rf_metrics_empty();
    struct rf_straggler *straggler = &metrics.straggler;
    struct peers peers = {.world = world};
    double gpus = (double)world->rank_count * gpus_per_rank;

    if (world->rank_count)
        gpus /= 1 + world->ranks[0].neighbours;
    for (size_t i = 0; i < world->rank_count; i++) {
        peers.some_have_workers |= world->ranks[i].planned_workers != 0;
        peers.some_have_loaders |= has_loader(&world->ranks[i]);
        peers.validation = fmax(peers.validation, world->ranks[i].trained.validation);
        peers.saving = fmax(peers.saving, world->ranks[i].trained.saving);
    }
    for (size_t i = 0; i < world->rank_count; i++) {
        const struct rf_rank_record *rank = &world->ranks[i];
        struct rf_training_time time = own_time(rank, &peers);
        struct rf_metrics part = {
            .ledger = rf_ledger_empty(),
            .rank_count = 1,
            .trained = time,
            .settled_data = rank->loader.settled_at > 0
                                ? rank->loader.settled_data * rf_split_seconds(&time)
                                : time.data,
            .usage = rank->steady_usage,
            .usage_seconds = rank->steady_usage_seconds,
            .planned_workers = rf_count_or_nan(rank->planned_workers),
            .planned_rank_cpus = rf_count_or_nan(rank->planned_rank_cpus),
            .observed_workers = rank->usage.most_workers,
            .worker_cpus = rank->steady_usage.workers.cpu / rank->steady_usage_seconds,
            .loader = rank->loader};

        if (loads(rank, &peers))
            rf_metrics_add(&metrics, &part);
    }
    metrics.ledger = rf_ledger_of_world(world);
    rf_ledger_multiply(&metrics.ledger, gpus_per_rank);
    *straggler = find_straggler(&peers, true);
    if (!straggler->world)
        *straggler = find_straggler(&peers, false);
    metrics.gpus = gpus;
    metrics.validation = peers.validation * gpus;
    metrics.saving = peers.saving * gpus;
    /* All but the straggler itself wait for it. */
    metrics.exchange =
        fmax(metrics.trained.collectives - straggler->lost_seconds * (1 - 1 / metrics.rank_count),
             0) *
        gpus / metrics.rank_count;
    straggler->lost_seconds *= gpus_per_rank;
    return metrics;
}

struct rf_averages rf_averages_of(const struct rf_metrics *metrics)
{
    const struct rf_usage *usage = &metrics->usage;
    double seconds = metrics->usage_seconds;
    bool has_workers = usage->loading_seconds > LEAST_LOADING * seconds;
    double settled_data = metrics->settled_data / rf_split_seconds(&metrics->trained);
    double data = fmax(settled_data, 0);
    double collectives = fmax(metrics->trained.collectives / metrics->trained.seconds, 0);

    return (struct rf_averages){
        .seconds = metrics->trained.seconds / metrics->rank_count,
        .data = metrics->trained.data / rf_split_seconds(&metrics->trained),
        .collectives = metrics->trained.collectives / metrics->trained.seconds,
        .settled_data = settled_data,
        .turnover = fmax(metrics->trained.turnover / rf_split_seconds(&metrics->trained), 0),
        .workers = has_workers      ? usage->active_seconds / usage->loading_seconds
                   : isnan(seconds) ? NAN
                                    : 0,
        .busy = has_workers ? usage->active_cpu / usage->active_seconds : usage->own.cpu / seconds,
        .waiting = has_workers ? usage->workers.cpu_wait / usage->active_seconds
                               : usage->own.cpu_wait / seconds,
        .own_cpus = usage->own.cpu / seconds,
        .own_waiting = usage->own.cpu_wait / seconds,
        /* A rank may spin in collectives, and without workers it is busy while it loads. */
        .own_awake = (rf_sum(usage->own.cpu, usage->own.cpu_wait) / seconds - collectives -
                      (has_workers ? 0 : data)) /
                     (1 - collectives - data),
        .used_cpus = (usage->own.cpu + usage->workers.cpu) / seconds,
        .bytes_per_second = (has_workers ? usage->workers : usage->own).bytes_read / seconds,
    };
}

static int by_busy_time(const void *left, const void *right)
{
    const struct rf_device_record *const *a = left, *const *b = right;

    return RF_COMPARE((*a)->busy_seconds, (*b)->busy_seconds);
}

/* A kernel of NCCL's that waits counts as utilisation, so the GPU of the slow rank is the one that
 * rests. `seconds` is the time for which a rank trained. */
static void find_slow_gpu(const struct rf_records *records, double seconds,
                          struct rf_job_metrics *job)
{
    size_t count = records->device_count;
    const struct rf_device_record **devices;
    double others;

    if (records->world_count != 1 || records->ranks_are_guessed || count < 2 ||
        count != records->worlds[0].rank_count || isnan(job->gpus.busy_seconds))
        return;
    devices = rf_allocate(count, sizeof(const struct rf_device_record *));
    for (size_t i = 0; i < count; i++)
        devices[i] = &records->devices[i];
    qsort(devices, count, sizeof(const struct rf_device_record *), by_busy_time);
    others = devices[(count + 1) / 2]->busy_seconds;
    if (others >= HARDLY_RESTS * seconds && devices[0]->busy_seconds < SLOW_GPU * others) {
        job->slow_gpu = devices[0];
        job->others_busy_seconds = others;
    }
    free(devices);
}

/* The GPUs also run outside the steps, so this errs on the side of calling them busy. */
static void compare_with_nvml(const struct rf_records *records, struct rf_job_metrics *job)
{
    struct rf_training_time steady = rf_ledger_of_job(records).steady;
    const struct rf_gpu_use *gpus = &job->gpus;
    double count = (double)records->device_count, in_steps = rf_seconds_in_steps(&steady);
    double seconds = (isnan(steady.seconds) ? gpus->watched_seconds : steady.seconds) / count;

    if (!(seconds >= SECONDS_TO_JUDGE_GPUS) || gpus->used < gpus->ranks)
        return;
    find_slow_gpu(records, seconds, job);
    if (count < gpus->ranks || !(gpus->watched_seconds >= HARDLY_RESTS * in_steps) ||
        !(in_steps > 0))
        return;
    if (!isnan(gpus->busy_seconds))
        job->gpu_rest = fmax(1 - gpus->busy_seconds / in_steps, 0);
    job->sm_activity = gpus->sm_seconds / in_steps;
}

struct rf_job_metrics rf_metrics_of_job(const struct rf_records *records)
{
    struct rf_job_metrics job = {.gpus = rf_gpu_use_of(records),
                                 .gpu_rest = NAN,
                                 .sm_activity = NAN,
                                 .cpus_per_gpu = NAN,
                                 .shortfall = NAN,
                                 .probe_is_off = records->probe_is_off,
                                 .lost_probe = records->lost_probe};

    job.utilisation = job.gpus.busy_seconds / job.gpus.watched_seconds;
    compare_with_nvml(records, &job);
    for (size_t i = 0; i < records->allocation_count; i++) {
        const struct rf_allocation_record *allocation = &records->allocations[i];

        job.shortfall = fmax(job.shortfall, allocation->shortfall);
        if (allocation->id)
            job.cpus_per_gpu = fmin(job.cpus_per_gpu, allocation->cpus / allocation->gpus);
    }
    return job;
}
