/* The diagnoses of the loader and its CPUs. The wait for data is one cost, and what the workers did
 * meanwhile tells which of three diagnoses it belongs to. */
#include "lib/report/verdict/diagnosis.h"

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
#define SECONDS_TO_JUDGE 1.0         /* from the monitor's samples alone */
#define SECONDS_TO_COUNT_WORKERS 2.0 /* Sampling can miss the workers of a shorter run. */

enum {
    SPARE_CPUS_WORTH_NAMING = 4, /* per GPU, beyond the workers; rounding gives fewer */
    MOST_GROWTH = 8              /* from one report to the next */
};

static bool knows_wait(const struct rf_facts *facts)
{
    return !isnan(facts->mean.data);
}

static bool has_no_loader(const struct rf_facts *facts)
{
    return facts->metrics.trained.unsplit > 0 && !knows_wait(facts);
}

static bool asked_for_workers(const struct rf_facts *facts)
{
    return !isnan(facts->metrics.planned_workers);
}

double rf_present_workers(const struct rf_facts *facts)
{
    return asked_for_workers(facts) ? facts->metrics.planned_workers
                                    : facts->metrics.observed_workers;
}

static double awake(const struct rf_averages *mean)
{
    return rf_sum(mean->busy, mean->waiting);
}

/* Where the wait was not measured, only workers that never rest show it. A program's children may
 * be anything, so they pass for a loader's only in a job that has asked for workers. */
static bool loader_was_late(const struct rf_facts *facts)
{
    const struct rf_averages *mean = &facts->mean;

    if (isnan(mean->busy) || facts->metrics.straggler.waits_for_data)
        return false;
    if (knows_wait(facts))
        return mean->data >= RF_WAITS_FOR_DATA && mean->seconds >= RF_TOO_SHORT;
    return asked_for_workers(facts) && mean->workers > 0 &&
           facts->metrics.usage.loading_seconds >= SECONDS_TO_JUDGE && awake(mean) >= NEVER_IDLE &&
           !(facts->job.utilisation >= WELL_USED_GPU);
}

/* A rank that loads by itself is awake for the loading at least. */
static bool loader_was_awake(const struct rf_averages *mean)
{
    return awake(mean) >= MOSTLY_AWAKE * (mean->workers > 0 ? 1 : mean->data);
}

/* A worker may sleep on storage or on a full queue. Whichever it was, CPUs help if the wait for
 * them is much of the delay. The rank's own counts too, as a worker that it wakes can take its CPU.
 */
static bool loader_lacked_cpus(const struct rf_averages *mean)
{
    bool is_starved = mean->waiting >= STARVED * awake(mean);

    if (loader_was_awake(mean))
        return is_starved;
    return mean->workers > 0 &&
           rf_sum(is_starved ? mean->waiting : 0, mean->own_waiting) >= MUCH_OF_DELAY * mean->data;
}

static double waiting_share(const struct rf_facts *facts)
{
    double share = knows_wait(facts) ? facts->mean.data : 1 - facts->job.utilisation;

    return isnan(share) ? 0.5 : share;
}

/* The ranks that do not load wait for those that do. */
static struct rf_cost lost_to_loader(const struct rf_facts *facts, bool is_the_reason)
{
    const struct rf_ledger *ledger = &facts->metrics.ledger;
    double seconds = ledger->total - fmax(ledger->parts[RF_PART_STARTUP], 0);

    if (!is_the_reason || !loader_was_late(facts))
        return (struct rf_cost){0};
    if (knows_wait(facts))
        seconds = rf_split_seconds(&facts->metrics.trained) * facts->metrics.gpus /
                  facts->metrics.rank_count;
    return (struct rf_cost){waiting_share(facts) * seconds, true, !knows_wait(facts)};
}

/* How many times as fast the batches have to come. */
static double speed_up_needed(const struct rf_facts *facts)
{
    return fmin(HEADROOM / (1 - waiting_share(facts)), MOST_GROWTH);
}

static void tell_of_gpus(const struct rf_facts *facts, json_object *report)
{
    const struct rf_ledger *ledger = &facts->metrics.ledger;

    if (has_no_loader(facts))
        RF_EVIDENCE(report,
                    "Its steps took %s of the GPU time. Without a DataLoader or "
                    "rankfit.progress(), that counts as not measured.",
                    RF_PERCENT(rf_seconds_in_steps(&ledger->steady) / ledger->total));
    if (knows_wait(facts))
        RF_EVIDENCE(report, "Waiting for data took %s of steady state.",
                    RF_PERCENT(facts->mean.data));
    else if (!isnan(facts->job.utilisation))
        RF_EVIDENCE(report, "NVML shows the GPUs %s utilised.", RF_PERCENT(facts->job.utilisation));
}

void rf_tell_of_cpus(const struct rf_facts *facts, json_object *report)
{
    tell_of_gpus(facts, report);
    if (!isnan(facts->mean.used_cpus))
        RF_EVIDENCE(report, "A rank and its workers used %s CPUs.",
                    RF_NUMBER(facts->mean.used_cpus));
}

static void tell_of_loader(const struct rf_facts *facts, json_object *report)
{
    const struct rf_averages *mean = &facts->mean;
    /* The threads of one worker can be awake for longer than it lives. */
    double whole = fmax(awake(mean), 1);

    tell_of_gpus(facts, report);
    if (!isnan(mean->busy))
        RF_EVIDENCE(report, "%s: on a CPU %s, waiting for one %s, asleep %s.",
                    mean->workers > 0                     ? "Workers"
                    : facts->metrics.observed_workers > 0 ? "Ranks, whose workers were idle"
                                                          : "Ranks, with no workers",
                    RF_PERCENT(mean->busy / whole), RF_PERCENT(mean->waiting / whole),
                    RF_PERCENT(1 - awake(mean) / whole));
}

void rf_tell_of_workers(const struct rf_facts *facts, json_object *report)
{
    (facts->mean.workers > 0 ? tell_of_loader : rf_tell_of_cpus)(facts, report);
}

static void warn_of_worker_count(const struct rf_facts *facts, json_object *report)
{
    double observed = facts->metrics.observed_workers;

    if (facts->mean.seconds >= SECONDS_TO_COUNT_WORKERS && !has_no_loader(facts))
        rf_json_append_text(
            report, "warnings",
            "%s worker%s seen in a rank, for %s planned; pass RANKFIT_WORKERS to the loader.",
            RF_NUMBER(observed), observed == 1 ? " was" : "s were",
            RF_NUMBER(facts->metrics.planned_workers));
}

void rf_warn_of_workers(const struct rf_facts *facts, double suggested, json_object *report)
{
    if (facts->metrics.observed_workers < facts->metrics.planned_workers)
        warn_of_worker_count(facts, report);
    if (facts->job.shortfall > 0 && suggested > facts->metrics.planned_workers)
        rf_json_append_text(
            report, "warnings",
            "The job was %s CPUs short of its plan, as the node or the site gives no more. "
            "Make the loader cheaper, or use another partition.",
            RF_NUMBER(facts->job.shortfall));
}

/* A job without --dp-workers sets its own loader and its own CPUs. */
static void advise_without_plan(const struct rf_facts *facts, double workers, json_object *report)
{
    double cpus = workers + fmax(ceil(facts->mean.workers > 0 ? facts->mean.own_cpus : 0), 1);

    if (asked_for_workers(facts))
        return;
    if (facts->job.cpus_per_gpu >= cpus && workers > facts->metrics.observed_workers)
        RF_ADVICE(report, "Give the DataLoader num_workers=%.0f. The job has the CPUs for them.",
                  workers);
    else if (workers > 0)
        RF_ADVICE(report, "Give the DataLoader num_workers=%.0f, and each GPU %.0f CPUs.", workers,
                  cpus);
    else
        RF_ADVICE(report, "Ask for %.0f CPUs for each GPU, and the job starts sooner.",
                  ceil(fmax(facts->mean.used_cpus, 1) * HEADROOM_WHEN_CUTTING));
}

static struct rf_cost cost_of_starving(const struct rf_facts *facts)
{
    return lost_to_loader(facts, loader_lacked_cpus(&facts->mean));
}

/* A loader that waits for a CPU all the same is kept off those that it has. */
static bool left_cpus_unused(const struct rf_facts *facts)
{
    double cpus =
        asked_for_workers(facts) ? facts->metrics.planned_workers : facts->job.cpus_per_gpu;

    return cpus >= 2 && facts->mean.used_cpus <= cpus / 2 && !(facts->job.shortfall > 0);
}

static double workers_for_more_cpus(const struct rf_facts *facts)
{
    return fmax(ceil(fmax(facts->mean.workers, 1) * facts->mean.busy * speed_up_needed(facts)),
                rf_present_workers(facts) + (asked_for_workers(facts) && !left_cpus_unused(facts)));
}

static void explain_starving(const struct rf_facts *facts, json_object *report)
{
    double own = facts->mean.own_cpus;

    tell_of_loader(facts, report);
    if (facts->mean.workers > 0 && facts->mean.own_waiting >= RF_WAITS_FOR_CPU)
        RF_EVIDENCE(report, "A rank itself waited for a CPU %s of the time.",
                    RF_PERCENT(facts->mean.own_waiting));
    advise_without_plan(facts, workers_for_more_cpus(facts), report);
    if (left_cpus_unused(facts))
        RF_ADVICE(report, "The ranks used under half of their CPUs. Something pins their threads, "
                          "as OMP_PROC_BIND does, or other work takes those CPUs.");
    if (asked_for_workers(facts) && facts->mean.workers > 0 &&
        own >= fmax(facts->metrics.planned_rank_cpus, 0) + OWN_CPUS_WORTH_ASKING)
        rf_json_append_text(report, "suggested_options", "--dp-rank-cpus=%.0f",
                            fmin(ceil(own), RF_MAX_RANK_CPUS));
    /* Elsewhere more than planned do no harm, and are usual with a loader for validation. */
    if (facts->metrics.observed_workers > facts->metrics.planned_workers)
        warn_of_worker_count(facts, report);
}

const struct rf_diagnosis rf_cpu_starved = {
    .key = "cpu_starved",
    .title = "Workers wait for a CPU",
    .finding = "The GPUs waited for data while the loader waited for a CPU.",
    .advice = "Ask for more workers, as each brings a CPU, and start RANKFIT_WORKERS of them.",
    .cost = cost_of_starving,
    .explain = explain_starving,
    .workers = workers_for_more_cpus,
};

static struct rf_cost cost_of_too_few(const struct rf_facts *facts)
{
    return lost_to_loader(facts,
                          loader_was_awake(&facts->mean) && !loader_lacked_cpus(&facts->mean));
}

static double more_workers(const struct rf_facts *facts)
{
    return fmax(ceil(fmax(facts->mean.workers, 1) * speed_up_needed(facts)),
                rf_present_workers(facts));
}

static void explain_too_few(const struct rf_facts *facts, json_object *report)
{
    tell_of_loader(facts, report);
    advise_without_plan(facts, more_workers(facts), report);
    if (facts->mean.workers == 0)
        RF_FINDING(report, "The GPUs waited while each rank loaded its own data.");
}

const struct rf_diagnosis rf_too_few_workers = {
    .key = "too_few_workers",
    .title = "Too few workers",
    .finding = "The GPUs waited for data while every worker was busy.",
    .advice = "Give each rank more workers, and start RANKFIT_WORKERS of them.",
    .cost = cost_of_too_few,
    .explain = explain_too_few,
    .workers = more_workers,
};

static struct rf_cost cost_of_storage(const struct rf_facts *facts)
{
    return lost_to_loader(facts,
                          !loader_was_awake(&facts->mean) && !loader_lacked_cpus(&facts->mean));
}

static void explain_storage(const struct rf_facts *facts, json_object *report)
{
    tell_of_loader(facts, report);
    if (facts->mean.bytes_per_second >= 1)
        RF_EVIDENCE(report, "Each rank's loader read %s a second.",
                    rf_figure_bytes(facts->mean.bytes_per_second).text);
}

const struct rf_diagnosis rf_storage_bound = {
    .key = "storage_bound",
    .title = "Workers wait for storage",
    .finding = "The GPUs waited for data while the loader slept, as it does on slow storage.",
    .advice = "More CPUs will not help. Copy the data to the node's own disk, or pack small files "
              "into large ones.",
    .cost = cost_of_storage,
    .explain = explain_storage,
};

static double workers_in_use(const struct rf_facts *facts)
{
    return ceil(facts->mean.used_cpus * HEADROOM_WHEN_CUTTING);
}

static bool workers_are_spare(const struct rf_facts *facts)
{
    double present = rf_present_workers(facts);

    return present >= 2 && facts->mean.used_cpus <= IDLE_CPUS * present &&
           workers_in_use(facts) < present;
}

/* A worker that sleeps may be waiting for storage, so without a measured wait there must be none,
 * or SMs that were active all the same. */
static bool loader_needs_no_more(const struct rf_facts *facts)
{
    if (knows_wait(facts))
        return facts->mean.data < RF_WAITS_FOR_DATA && !facts->metrics.straggler.waits_for_data;
    return rf_is_healthy(facts) ||
           (facts->mean.workers == 0 &&
            (has_no_loader(facts) || facts->job.utilisation >= WELL_USED_GPU));
}

bool rf_cpus_were_idle(const struct rf_facts *facts)
{
    double granted = facts->job.cpus_per_gpu;

    return loader_needs_no_more(facts) && !(facts->mean.seconds < SECONDS_TO_JUDGE) &&
           (workers_are_spare(facts) ||
            (granted >= rf_present_workers(facts) + SPARE_CPUS_WORTH_NAMING &&
             facts->mean.used_cpus <= IDLE_CPUS * granted));
}

/* It cuts by half at most, as a worker that looks idle may be hiding the delay of storage. */
static double fewer_workers(const struct rf_facts *facts)
{
    double least = has_no_loader(facts) ? 1 : ceil(rf_present_workers(facts) / 2);

    return workers_are_spare(facts) ? fmax(workers_in_use(facts), least)
                                    : rf_present_workers(facts);
}

static void explain_idle_cpus(const struct rf_facts *facts, json_object *report)
{
    rf_tell_of_cpus(facts, report);
    if (has_no_loader(facts))
        RF_FINDING(report, "The loop has no DataLoader, and most of the CPUs had nothing to do.");
    else if (!rf_is_healthy(facts))
        RF_FINDING(report, "Most of the CPUs had nothing to do.");
    if (fewer_workers(facts) == facts->metrics.planned_workers)
        RF_ADVICE(report,
                  "Leave out --cpus-per-task and its like, and the job gets the plan's CPUs.");
    advise_without_plan(facts, fewer_workers(facts), report);
}

const struct rf_diagnosis rf_cpus_idle = {
    .key = "cpus_idle",
    .title = "CPUs are left idle",
    .finding = "The GPUs were fed, and most of the CPUs had nothing to do.",
    .advice = "With fewer CPUs the job starts sooner, and leaves more to others.",
    .explain = explain_idle_cpus,
    .workers = fewer_workers,
};
