#include "lib/report/diagnosis.h"

/* Shares of steady state. */
#define WAITS_FOR_DATA 0.1
#define WORTH_NAMING 0.05 /* of the whole job's, for the trouble of some of its worlds */
/* Shares of a worker's time. */
#define MOSTLY_AWAKE 0.6
#define NEVER_IDLE 0.9    /* so its queue is never full */
#define STARVED 0.25      /* of the time awake */
#define MUCH_OF_DELAY 0.5 /* of the share that the rank waits for data */

#define WELL_USED_GPU 0.9
#define IDLE_CPUS 0.35 /* used, of those planned or granted */
#define HEADROOM 1.15
#define HEADROOM_WHEN_CUTTING 1.5
#define OWN_CPUS_WORTH_ASKING 0.3
#define TOO_SHORT_SECONDS 0.5 /* of steady state, to say anything of the loader */
#define SECONDS_TO_JUDGE 1.0  /* without progress records */

enum {
    SPARE_CPUS_WORTH_NAMING = 4, /* per GPU, beyond the workers; rounding gives fewer */
    MOST_GROWTH = 8              /* from one report to the next */
};

static double planned_workers(const struct rf_verdict *verdict)
{
    return isnan(verdict->signs.planned_workers) ? verdict->signs.observed_workers
                                                 : verdict->signs.planned_workers;
}

static double awake(const struct rf_shares *shares)
{
    return rf_sum(shares->busy, shares->waiting);
}

static enum rf_diagnosis why_data_is_late(const struct rf_shares *shares)
{
    /* A rank that loads by itself is awake for the loading at least. */
    double expected = shares->workers > 0 ? 1 : shares->data;
    bool is_starved = shares->waiting >= STARVED * awake(shares);

    if (isnan(shares->busy))
        return RF_UNKNOWN;
    if (awake(shares) >= MOSTLY_AWAKE * expected)
        return is_starved ? RF_CPU_STARVED : RF_TOO_FEW_WORKERS;
    /* A worker also sleeps on a full queue. Whichever it was, CPUs help if the wait for them is
     * much of the delay. */
    return is_starved && shares->workers > 0 && shares->waiting >= MUCH_OF_DELAY * shares->data
               ? RF_CPU_STARVED
               : RF_STORAGE_BOUND;
}

bool rf_left_cpus_unused(const struct rf_verdict *verdict)
{
    double planned = verdict->signs.planned_workers;

    return planned >= 2 && verdict->shares.used_cpus <= planned / 2 &&
           !(verdict->setting.shortfall > 0);
}

static bool workers_are_spare(const struct rf_verdict *verdict)
{
    return planned_workers(verdict) >= 2 &&
           verdict->shares.used_cpus <= IDLE_CPUS * planned_workers(verdict);
}

static enum rf_diagnosis when_gpus_are_fed(const struct rf_verdict *verdict)
{
    double granted = verdict->setting.cpus_per_gpu;

    if (verdict->shares.startup >= RF_STARTUP_DOMINATES)
        return RF_STARTUP_BOUND;
    if (workers_are_spare(verdict) ||
        (granted >= planned_workers(verdict) + SPARE_CPUS_WORTH_NAMING &&
         verdict->shares.used_cpus <= IDLE_CPUS * granted))
        return RF_CPUS_IDLE;
    return RF_HEALTHY;
}

static enum rf_diagnosis without_progress(const struct rf_verdict *verdict)
{
    const struct rf_shares *shares = &verdict->shares;

    if (verdict->setting.utilisation >= WELL_USED_GPU)
        return when_gpus_are_fed(verdict);
    if (shares->workers > 0 && verdict->signs.usage.loading_seconds >= SECONDS_TO_JUDGE &&
        awake(shares) >= NEVER_IDLE)
        return why_data_is_late(shares);
    return RF_UNKNOWN;
}

static enum rf_diagnosis name_trouble(const struct rf_verdict *verdict)
{
    if (isnan(verdict->shares.data))
        return without_progress(verdict);
    if (verdict->shares.seconds < TOO_SHORT_SECONDS &&
        verdict->shares.startup >= RF_STARTUP_DOMINATES)
        return RF_STARTUP_BOUND;
    if (verdict->signs.straggler.world)
        return RF_STRAGGLER;
    return verdict->shares.data >= WAITS_FOR_DATA ? why_data_is_late(&verdict->shares)
                                                  : when_gpus_are_fed(verdict);
}

/* How many times as fast the batches have to come. */
static double speed_up_needed(const struct rf_verdict *verdict)
{
    double fed =
        isnan(verdict->shares.data) ? verdict->setting.utilisation : 1 - verdict->shares.data;

    return fmin(HEADROOM / (isnan(fed) ? 0.5 : fed), MOST_GROWTH);
}

static double workers_to_try(const struct rf_verdict *verdict)
{
    const struct rf_shares *shares = &verdict->shares;
    double planned = planned_workers(verdict), now = fmax(shares->workers, 1);

    switch (verdict->diagnosis) {
    case RF_UNKNOWN:
        return NAN;
    case RF_TOO_FEW_WORKERS:
        return fmax(ceil(now * speed_up_needed(verdict)), planned);
    case RF_CPU_STARVED:
        return fmax(ceil(now * shares->busy * speed_up_needed(verdict)),
                    planned + !rf_left_cpus_unused(verdict));
    case RF_CPUS_IDLE:
        /* By half at most: a worker that looks idle may be hiding the delay of storage. */
        return workers_are_spare(verdict)
                   ? fmax(ceil(shares->used_cpus * HEADROOM_WHEN_CUTTING), ceil(planned / 2))
                   : planned;
    default:
        return planned;
    }
}

static void suggest(struct rf_verdict *verdict)
{
    double own = verdict->shares.own_cpus, workers = workers_to_try(verdict);

    verdict->workers = workers > RF_MAX_WORKERS ? RF_MAX_WORKERS : workers;
    verdict->rank_cpus = NAN;
    if (verdict->diagnosis == RF_CPU_STARVED && verdict->shares.workers > 0 &&
        own >= fmax(verdict->signs.planned_rank_cpus, 0) + OWN_CPUS_WORTH_ASKING)
        verdict->rank_cpus = fmin(ceil(own), RF_MAX_RANK_CPUS);
}

struct rf_verdict rf_diagnose(const struct rf_signs *signs, const struct rf_setting *setting)
{
    struct rf_verdict verdict = {
        .setting = *setting, .signs = *signs, .world_count = 1, .shares = rf_shares_of(signs)};

    verdict.diagnosis = name_trouble(&verdict);
    suggest(&verdict);
    return verdict;
}

static struct rf_setting setting_of(const struct rf_records *records)
{
    struct rf_setting setting = {NAN, NAN, NAN};
    double seconds = 0, busy = 0;

    for (size_t i = 0; i < records->device_count; i++) {
        seconds = rf_sum(seconds, records->devices[i].seconds);
        busy = rf_sum(busy, records->devices[i].busy_seconds);
    }
    setting.utilisation = busy / seconds;
    for (size_t i = 0; i < records->allocation_count; i++) {
        const struct rf_allocation_record *allocation = &records->allocations[i];

        setting.shortfall = fmax(setting.shortfall, allocation->shortfall);
        if (allocation->id)
            setting.cpus_per_gpu = fmin(setting.cpus_per_gpu, allocation->cpus / allocation->gpus);
    }
    return setting;
}

static double lost_seconds(const struct rf_verdict *verdict)
{
    if (verdict->diagnosis == RF_STRAGGLER)
        return verdict->signs.straggler.lost_seconds;
    return isnan(verdict->shares.data) ? verdict->signs.ledger.total
                                       : verdict->signs.ledger.steady.data;
}

struct rf_verdict rf_diagnose_job(const struct rf_records *records)
{
    struct rf_setting setting = setting_of(records);
    struct rf_signs all = rf_signs_empty(), troubled[RF_DIAGNOSES];
    double lost[RF_DIAGNOSES] = {0}, all_lost = 0;
    size_t counts[RF_DIAGNOSES] = {0};
    enum rf_diagnosis worst = RF_UNKNOWN;
    bool has_progress = !isnan(rf_ledger_of_job(records).steady.seconds);
    struct rf_verdict verdict;

    for (int i = 0; i < RF_DIAGNOSES; i++)
        troubled[i] = rf_signs_empty();
    for (size_t i = 0; i < records->world_count; i++) {
        struct rf_signs signs = rf_signs_of_world(&records->worlds[i]);

        /* A step that prepares the data is no part of the training. */
        if (has_progress && isnan(signs.ledger.parts[RF_PART_STARTUP]))
            continue;
        verdict = rf_diagnose(&signs, &setting);
        rf_signs_add(&all, &signs);
        if (verdict.diagnosis < RF_CPU_STARVED)
            continue;
        rf_signs_add(&troubled[verdict.diagnosis], &signs);
        counts[verdict.diagnosis]++;
        lost[verdict.diagnosis] += lost_seconds(&verdict);
        all_lost += lost_seconds(&verdict);
        if (lost[verdict.diagnosis] > lost[worst])
            worst = verdict.diagnosis;
    }
    if (worst == RF_UNKNOWN ||
        all_lost < WORTH_NAMING * (has_progress ? all.ledger.steady.seconds : all.ledger.total)) {
        all.straggler = (struct rf_straggler){0};
        verdict = rf_diagnose(&all, &setting);
        verdict.world_count = records->world_count;
        return verdict;
    }
    verdict = rf_diagnose(&troubled[worst], &setting);
    verdict.world_count = counts[worst];
    return verdict;
}
