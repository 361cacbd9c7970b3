#include "lib/report/verdict/need.h"

#include <string.h>

/* Shares of a worker's time. */
#define MOSTLY_AWAKE 0.6
#define NEVER_IDLE 0.9 /* so its queue is never full */
#define STARVED 0.25   /* of the time awake */
#define LEAST_STARVED 0.15
#define MUCH_OF_DELAY 0.5 /* of the share that the rank waits for data */

#define MOSTLY_TURNOVER 0.6 /* of the wait for data */
#define WELL_USED_GPU 0.9
#define IDLE_CPUS 0.35 /* used, of those planned or granted */
#define HEADROOM 1.15
#define HEADROOM_WHEN_CUTTING 1.3
#define SECONDS_TO_JUDGE 1.0 /* from the monitor's samples alone */

enum {
    SPARE_CPUS_WORTH_NAMING = 4, /* per GPU, beyond the workers; rounding gives fewer */
    MOST_GROWTH = 8              /* from one report to the next */
};

double rf_present_workers(const struct rf_facts *facts)
{
    return isnan(facts->metrics.planned_workers) ? facts->metrics.observed_workers
                                                 : facts->metrics.planned_workers;
}

/* Where the wait was not measured, only workers that never rest show it. A program's children may
 * be anything, so they pass for a loader's only in a job that has asked for workers. */
static bool loader_was_late(const struct rf_facts *facts)
{
    const struct rf_averages *mean = &facts->mean;

    if (isnan(mean->busy) || facts->metrics.straggler.waits_for_data)
        return false;
    if (!isnan(mean->data))
        return mean->data >= RF_WAITS_FOR_DATA && mean->seconds >= RF_TOO_SHORT;
    return !isnan(facts->metrics.planned_workers) && mean->workers > 0 &&
           facts->metrics.usage.loading_seconds >= SECONDS_TO_JUDGE &&
           rf_sum(mean->busy, mean->waiting) >= NEVER_IDLE &&
           !(facts->job.utilisation >= WELL_USED_GPU);
}

enum rf_loader_trouble rf_loader_trouble_of(const struct rf_facts *facts)
{
    const struct rf_averages *mean = &facts->mean;
    double awake = rf_sum(mean->busy, mean->waiting);
    bool is_starved = mean->waiting >= fmax(STARVED * awake, LEAST_STARVED);
    double displaced = fmin(fmax(mean->own_waiting, 0), mean->workers * mean->busy);

    if (!loader_was_late(facts))
        return RF_NO_TROUBLE;
    /* The time since the count settled may hold no start of an epoch. */
    if (mean->turnover >= MOSTLY_TURNOVER * mean->data)
        return RF_RESTARTS;
    if (mean->settled_data < RF_WAITS_FOR_DATA)
        return RF_WAS_TUNING;
    if (mean->turnover >= MOSTLY_TURNOVER * mean->settled_data)
        return RF_RESTARTS;
    /* A rank that loads by itself is awake for the loading at least. */
    if (awake >= MOSTLY_AWAKE * (mean->workers > 0 ? 1 : mean->settled_data))
        return is_starved ? RF_LACKS_CPUS : RF_LACKS_WORKERS;
    /* A worker may sleep on storage or on a full queue. Whichever it was, CPUs help if the wait for
     * them is much of the delay. The rank's own counts too, as far as the workers can have taken
     * its CPU. */
    return mean->workers > 0 && rf_sum(is_starved ? mean->waiting : 0, displaced) >=
                                    MUCH_OF_DELAY * mean->settled_data
               ? RF_LACKS_CPUS
               : RF_SLEEPS;
}

double rf_waiting_share(const struct rf_facts *facts)
{
    const struct rf_averages *mean = &facts->mean;
    /* What workers use while they start is no need, and more of them start no sooner. */
    double share = isnan(mean->data)
                       ? 1 - facts->job.utilisation
                       : fmax(mean->settled_data - mean->turnover, 0) / (1 - mean->turnover);

    if (facts->metrics.straggler.waits_for_data)
        return facts->metrics.straggler.own_share;
    return isnan(share) ? 0.5 : share;
}

/* A worker that sleeps may be waiting for storage, so without a measured wait there must be none,
 * or SMs that were active all the same. */
static bool was_fed(const struct rf_facts *facts)
{
    if (facts->mean.seconds < SECONDS_TO_JUDGE || isnan(facts->mean.used_cpus))
        return false;
    if (!isnan(facts->mean.data))
        return facts->mean.settled_data < RF_WAITS_FOR_DATA &&
               !facts->metrics.straggler.waits_for_data;
    return rf_is_healthy(facts) ||
           (facts->mean.workers == 0 &&
            (rf_has_no_loader(facts) || facts->job.utilisation >= WELL_USED_GPU));
}

/* A thread that never sleeps beside a GPU that hardly rests is ahead of that GPU, and waits for it
 * on a CPU. How much of that CPU its real work takes cannot be told from outside. */
static bool rank_spins(const struct rf_facts *facts)
{
    return facts->job.gpu_rest < RF_MUCH_REST && facts->mean.own_awake >= RF_BUSY_THREAD;
}

bool rf_loader_was_left(const struct rf_loader_record *loader)
{
    return strcmp(loader->state, "left") == 0 && strcmp(loader->reason, "reads_variable") != 0;
}

static double loader_count(const struct rf_metrics *metrics)
{
    return strcmp(metrics->loader.state, "tuned") == 0 ? metrics->loader.workers
                                                       : metrics->observed_workers;
}

/* The CPUs for the neediest rank's workers, if the batches come `speed_up` times as fast. They get
 * no headroom beyond `most_workers`, which could not use it. The rank's own threads share these
 * CPUs unless they have their own, and `spin` is what counts for a thread that spins. */
static double cpus_for(const struct rf_facts *facts, double speed_up, double headroom,
                       double most_workers, double spin)
{
    const struct rf_metrics *metrics = &facts->metrics;
    const struct rf_training_time *time = &metrics->trained;
    /* The workers may rest during validation and saving, so all their time counts for the steps. */
    double stretch = 1 + fmax(rf_sum(time->validation, time->saving) / time->seconds, 0);
    double used = metrics->worker_cpus, own = facts->mean.own_cpus;
    double within_rank = facts->mean.workers > 0 ? 0 : fmin(own, fmax(facts->mean.settled_data, 0));
    double reserved = fmax(metrics->planned_rank_cpus, 0);

    used = (fmax(used, fmin(used * stretch, loader_count(metrics))) + within_rank) * speed_up;
    own = (own - within_rank) * speed_up;
    own = rank_spins(facts) ? fmax(own - 1, 0) + fmax(spin, fmin(reserved, 1)) : own;
    return fmax(ceil(fmax(used, fmin(used * headroom, most_workers)) + fmax(own - reserved, 0)), 1);
}

static bool used_few_of(const struct rf_facts *facts, double cpus)
{
    return facts->mean.used_cpus - rank_spins(facts) <= IDLE_CPUS * cpus;
}

/* Where the count is the plan's, one number has to do for both. A worker that looks idle may be
 * hiding the delay of storage, so it falls by half at most. It does not rise for workers that
 * sleep, since nothing would stop that on saturated storage. */
static double count_for_both(const struct rf_facts *facts, struct rf_need need)
{
    double present = rf_present_workers(facts);

    if (need.trouble > RF_WAS_TUNING)
        return need.trouble == RF_SLEEPS ? present : need.workers;
    if (!used_few_of(facts, present))
        return present;
    return fmax(need.cpus, rf_has_no_loader(facts) ? 0 : ceil(present / 2));
}

struct rf_need rf_need_of(const struct rf_facts *facts)
{
    const struct rf_loader_record *loader = &facts->metrics.loader;
    const struct rf_averages *mean = &facts->mean;
    double present = rf_present_workers(facts), count = loader_count(&facts->metrics);
    struct rf_need need = {rf_loader_trouble_of(facts), present, present, false, false};
    /* The tuner also minds a wait that is too short for a diagnosis, or that is one rank's. */
    bool wants_cpus = strcmp(loader->limit, "cpus") == 0;
    bool waits = need.trouble > RF_WAS_TUNING ||
                 (wants_cpus && (was_fed(facts) || facts->metrics.straggler.waits_for_data));
    bool is_held = rf_loader_was_left(loader) || (loader->limit[0] && !wants_cpus);
    double full = waits || !isnan(mean->data)
                      ? 1 / fmax(1 - rf_waiting_share(facts), HEADROOM / MOST_GROWTH)
                      : 1;
    /* Workers that get no company only gain the time in which they waited for a CPU. */
    double relief = 1 / (1 - fmax(mean->waiting / fmax(mean->busy + mean->waiting, 1), 0));
    double reach = is_held ? fmin(full, relief) : full, most = waits && !is_held ? INFINITY : count;
    double workers =
        (mean->workers > 0 ? mean->workers : mean->settled_data) * HEADROOM * full / relief;

    if (need.trouble == RF_RESTARTS || (!waits && !was_fed(facts)))
        return need;
    /* Spinning is no need, and never raises the CPUs. But a cut leaves it room, or it would take
     * its CPU from workers that had kept up. */
    if (need.trouble != RF_LACKS_CPUS)
        need.cpus = fmin(present, cpus_for(facts, reach, HEADROOM_WHEN_CUTTING, most, 1));
    need.workers = fmax(loader->workers, need.cpus);
    if (waits) {
        need.cpus = fmax(need.cpus, cpus_for(facts, reach, HEADROOM, most, 0));
        need.workers =
            fmax(fmax(present, ceil(workers)), cpus_for(facts, full, HEADROOM, INFINITY, 0));
        need.lacks_workers = workers > count;
    }
    if (!loader->state[0] || strcmp(loader->reason, "reads_variable") == 0)
        need.cpus = need.workers = count_for_both(facts, need);
    need.lacks_rank_cpu =
        waits && need.trouble != RF_SLEEPS && rank_spins(facts) &&
        fmax(need.cpus, facts->job.cpus_per_gpu) < cpus_for(facts, reach, HEADROOM, most, 1);
    return need;
}

bool rf_cpus_were_idle(const struct rf_facts *facts)
{
    double present = rf_present_workers(facts), granted = facts->job.cpus_per_gpu;

    return was_fed(facts) &&
           ((used_few_of(facts, present) && rf_need_of(facts).cpus < present) ||
            (granted >= present + SPARE_CPUS_WORTH_NAMING && used_few_of(facts, granted)));
}
