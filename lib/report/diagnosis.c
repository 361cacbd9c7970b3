#include "lib/report/diagnosis.h"

#include "lib/base/arithmetic.h"
#include "lib/report/figures.h"

#define WAITS_FOR_DATA 0.1    /* of steady state */
#define STARTUP_DOMINATES 0.4 /* of start-up and steady state */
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
#define TOO_SHORT_SECONDS 0.5        /* of steady state, to say anything of the loader */
#define SECONDS_TO_JUDGE 1.0         /* without progress records */
#define SECONDS_TO_COUNT_WORKERS 2.0 /* Sampling can miss the workers of a shorter run. */

enum {
    SPARE_CPUS_WORTH_NAMING = 4, /* per GPU, beyond the workers; rounding gives fewer */
    MOST_GROWTH = 8              /* from one report to the next */
};

#define PERCENT(share) rf_figure_percent(share).text
#define NUMBER(value) rf_figure_number(value).text
#define EVIDENCE(report, ...) rf_json_append_text(report, "evidence", __VA_ARGS__)

/* What several diagnoses share comes first, then each of them in the order of the table. */

static bool has_progress(const struct rf_verdict *verdict)
{
    return !isnan(verdict->mean.data);
}

static double planned_workers(const struct rf_verdict *verdict)
{
    return isnan(verdict->metrics.planned_workers) ? verdict->metrics.observed_workers
                                                   : verdict->metrics.planned_workers;
}

static double awake(const struct rf_averages *mean)
{
    return rf_sum(mean->busy, mean->waiting);
}

static bool gpus_were_fed(const struct rf_verdict *verdict)
{
    return has_progress(verdict) ? verdict->mean.data < WAITS_FOR_DATA
                                 : verdict->job.utilisation >= WELL_USED_GPU;
}

/* Without progress records, only workers that never rest show it. */
static bool loader_was_late(const struct rf_verdict *verdict)
{
    const struct rf_averages *mean = &verdict->mean;

    return !gpus_were_fed(verdict) && !isnan(mean->busy) &&
           (has_progress(verdict) ||
            (mean->workers > 0 && verdict->metrics.usage.loading_seconds >= SECONDS_TO_JUDGE &&
             awake(mean) >= NEVER_IDLE));
}

/* A rank that loads by itself is awake for the loading at least. */
static bool loader_was_late_and_awake(const struct rf_verdict *verdict)
{
    const struct rf_averages *mean = &verdict->mean;

    return loader_was_late(verdict) &&
           awake(mean) >= MOSTLY_AWAKE * (mean->workers > 0 ? 1 : mean->data);
}

static double lost_to_loader(const struct rf_verdict *verdict)
{
    return has_progress(verdict) ? verdict->metrics.ledger.steady.data
                                 : verdict->metrics.ledger.total;
}

/* How many times as fast the batches have to come. */
static double speed_up_needed(const struct rf_verdict *verdict)
{
    double fed = has_progress(verdict) ? 1 - verdict->mean.data : verdict->job.utilisation;

    return fmin(HEADROOM / (isnan(fed) ? 0.5 : fed), MOST_GROWTH);
}

static void tell_of_gpus(const struct rf_verdict *verdict, json_object *report)
{
    if (has_progress(verdict))
        EVIDENCE(report, "Waiting for data took %s of steady state.", PERCENT(verdict->mean.data));
    else if (!isnan(verdict->job.utilisation))
        EVIDENCE(report, "NVML shows the GPUs %s utilised.", PERCENT(verdict->job.utilisation));
}

static void tell_of_cpus(const struct rf_verdict *verdict, json_object *report)
{
    tell_of_gpus(verdict, report);
    if (!isnan(verdict->mean.used_cpus))
        EVIDENCE(report, "A rank and its workers used %s CPUs.", NUMBER(verdict->mean.used_cpus));
}

static void tell_of_loader(const struct rf_verdict *verdict, json_object *report)
{
    const struct rf_averages *mean = &verdict->mean;
    /* The threads of one worker can be awake for longer than it lives. */
    double whole = fmax(awake(mean), 1);

    tell_of_gpus(verdict, report);
    if (!isnan(mean->busy))
        EVIDENCE(report, "%s: on a CPU %s, waiting for one %s, asleep %s.",
                 mean->workers > 0                       ? "Workers"
                 : verdict->metrics.observed_workers > 0 ? "Ranks, whose workers were idle"
                                                         : "Ranks, with no workers",
                 PERCENT(mean->busy / whole), PERCENT(mean->waiting / whole),
                 PERCENT(1 - awake(mean) / whole));
}

static void warn_of_worker_count(const struct rf_verdict *verdict, json_object *report)
{
    double observed = verdict->metrics.observed_workers;

    if (verdict->mean.seconds >= SECONDS_TO_COUNT_WORKERS)
        rf_json_append_text(
            report, "warnings",
            "%s worker%s seen in a rank, for %s planned; pass RANKFIT_WORKERS to the loader.",
            NUMBER(observed), observed == 1 ? " was" : "s were",
            NUMBER(verdict->metrics.planned_workers));
}

static bool has_straggler(const struct rf_verdict *verdict)
{
    return has_progress(verdict) && verdict->metrics.straggler.world;
}

static bool is_startup_bound(const struct rf_verdict *verdict)
{
    return verdict->mean.startup >= STARTUP_DOMINATES &&
           ((has_progress(verdict) && verdict->mean.seconds < TOO_SHORT_SECONDS) ||
            (gpus_were_fed(verdict) && !has_straggler(verdict)));
}

static void explain_startup(const struct rf_verdict *verdict, json_object *report)
{
    const struct rf_ledger *ledger = &verdict->metrics.ledger;

    EVIDENCE(report, "Start-up took %s, and training %s.",
             rf_figure_gpu_time(ledger->parts[RF_PART_STARTUP], ledger->total).text,
             rf_figure_gpu_time(ledger->steady.seconds, ledger->total).text);
    tell_of_cpus(verdict, report);
}

static double lost_to_straggler(const struct rf_verdict *verdict)
{
    return verdict->metrics.straggler.lost_seconds;
}

static void explain_straggler(const struct rf_verdict *verdict, json_object *report)
{
    const struct rf_straggler *slow = &verdict->metrics.straggler;
    const struct rf_rank_record *rank = slow->rank;
    double waited = rank->steady_usage.own.cpu_wait / rank->steady_usage_seconds;

    EVIDENCE(report, "Rank %u of %.60s%s%s waited %s %s of the time, the others %s.", rank->rank,
             slow->world->series, rank->node[0] ? ", on " : "", rank->node,
             slow->waits_for_data ? "for data" : "in collectives", PERCENT(slow->own_share),
             PERCENT(slow->others_share));
    if (waited >= 0.1)
        EVIDENCE(report, "It waited for a CPU %s of the time.", PERCENT(waited));
}

/* A worker may sleep on storage or on a full queue. Whichever it was, CPUs help if the wait for
 * them is much of the delay. */
static bool is_cpu_starved(const struct rf_verdict *verdict)
{
    const struct rf_averages *mean = &verdict->mean;

    return loader_was_late(verdict) && mean->waiting >= STARVED * awake(mean) &&
           (loader_was_late_and_awake(verdict) ||
            (mean->workers > 0 && mean->waiting >= MUCH_OF_DELAY * mean->data));
}

/* A loader that waits for a CPU all the same is kept off those that it has. */
static bool left_cpus_unused(const struct rf_verdict *verdict)
{
    double planned = verdict->metrics.planned_workers;

    return planned >= 2 && verdict->mean.used_cpus <= planned / 2 && !(verdict->job.shortfall > 0);
}

static double workers_for_more_cpus(const struct rf_verdict *verdict)
{
    return fmax(
        ceil(fmax(verdict->mean.workers, 1) * verdict->mean.busy * speed_up_needed(verdict)),
        planned_workers(verdict) + !left_cpus_unused(verdict));
}

static void explain_starving(const struct rf_verdict *verdict, json_object *report)
{
    double own = verdict->mean.own_cpus;

    tell_of_loader(verdict, report);
    if (left_cpus_unused(verdict))
        rf_json_add_text(
            report, "advice",
            "The ranks used under half of their CPUs. Something pins their threads, as "
            "OMP_PROC_BIND does, or other work takes those CPUs.");
    if (verdict->mean.workers > 0 &&
        own >= fmax(verdict->metrics.planned_rank_cpus, 0) + OWN_CPUS_WORTH_ASKING)
        rf_json_append_text(report, "suggested_options", "--dp-rank-cpus=%.0f",
                            fmin(ceil(own), RF_MAX_RANK_CPUS));
    /* Elsewhere more than planned do no harm, and are usual with a loader for validation. */
    if (verdict->metrics.observed_workers > verdict->metrics.planned_workers)
        warn_of_worker_count(verdict, report);
}

static double more_workers(const struct rf_verdict *verdict)
{
    return fmax(ceil(fmax(verdict->mean.workers, 1) * speed_up_needed(verdict)),
                planned_workers(verdict));
}

static void explain_too_few(const struct rf_verdict *verdict, json_object *report)
{
    tell_of_loader(verdict, report);
    if (verdict->mean.workers == 0)
        rf_json_add_text(report, "finding", "The GPUs waited while each rank loaded its own data.");
}

static void explain_storage(const struct rf_verdict *verdict, json_object *report)
{
    tell_of_loader(verdict, report);
    if (verdict->mean.bytes_per_second >= 1)
        EVIDENCE(report, "Each rank's loader read %s a second.",
                 rf_figure_bytes(verdict->mean.bytes_per_second).text);
}

static bool workers_are_spare(const struct rf_verdict *verdict)
{
    return planned_workers(verdict) >= 2 &&
           verdict->mean.used_cpus <= IDLE_CPUS * planned_workers(verdict);
}

static bool cpus_were_idle(const struct rf_verdict *verdict)
{
    double granted = verdict->job.cpus_per_gpu;

    return gpus_were_fed(verdict) &&
           (workers_are_spare(verdict) ||
            (granted >= planned_workers(verdict) + SPARE_CPUS_WORTH_NAMING &&
             verdict->mean.used_cpus <= IDLE_CPUS * granted));
}

/* It cuts by half at most, as a worker that looks idle may be hiding the delay of storage. */
static double fewer_workers(const struct rf_verdict *verdict)
{
    return workers_are_spare(verdict) ? fmax(ceil(verdict->mean.used_cpus * HEADROOM_WHEN_CUTTING),
                                             ceil(planned_workers(verdict) / 2))
                                      : planned_workers(verdict);
}

static void explain_idle_cpus(const struct rf_verdict *verdict, json_object *report)
{
    tell_of_cpus(verdict, report);
    if (verdict->workers == verdict->metrics.planned_workers)
        rf_json_add_text(
            report, "advice",
            "Leave out --cpus-per-task and its like, and the job gets the plan's CPUs.");
}

static void explain_unknown(const struct rf_verdict *verdict, json_object *report)
{
    (verdict->mean.workers > 0 ? tell_of_loader : tell_of_cpus)(verdict, report);
    if (verdict->world_count && isnan(verdict->mean.startup))
        return;
    rf_json_add_text(report, "advice", NULL);
    rf_json_add_text(report, "finding",
                     !verdict->world_count ? "No rank has been recorded."
                     : has_progress(verdict)
                         ? "The GPUs waited for data, and no monitor's records say why."
                         : "No rank has recorded a training step.");
}

/* The first row that applies is taken, and the last if none does. */
static const struct rf_diagnosis diagnoses[] = {
    {"startup_bound", "Start-up dominates", "Much of the GPU time went before the first batch.",
     "More CPUs will not help. Prepare data and compile outside the job, keep the environment on a "
     "fast disk, or train longer in each start.",
     is_startup_bound, explain_startup, NULL, NULL},
    {"straggler", "One rank is slow", "The other ranks waited for one.",
     "More CPUs for all will not help. Even out the ranks' data and work; if the same node is slow "
     "again, --exclude it and tell your admin.",
     has_straggler, explain_straggler, NULL, lost_to_straggler},
    {"cpu_starved", "Workers wait for a CPU",
     "The GPUs waited for data while the loader waited for a CPU.",
     "Ask for more workers, as each brings a CPU, and start RANKFIT_WORKERS of them.",
     is_cpu_starved, explain_starving, workers_for_more_cpus, lost_to_loader},
    {"too_few_workers", "Too few workers", "The GPUs waited for data while every worker was busy.",
     "Give each rank more workers, and start RANKFIT_WORKERS of them.", loader_was_late_and_awake,
     explain_too_few, more_workers, lost_to_loader},
    {"storage_bound", "Workers wait for storage",
     "The GPUs waited for data while the loader slept, as it does on slow storage.",
     "More CPUs will not help. Copy the data to the node's own disk, or pack small files into "
     "large ones.",
     loader_was_late, explain_storage, NULL, lost_to_loader},
    {"cpus_idle", "CPUs are left idle",
     "The GPUs were fed, and most of the CPUs had nothing to do.",
     "With fewer CPUs the job starts sooner, and leaves more to others.", cpus_were_idle,
     explain_idle_cpus, fewer_workers, NULL},
    {"healthy", "Healthy", "The GPUs hardly waited for data.", NULL, gpus_were_fed, tell_of_cpus,
     NULL, NULL},
    {"unknown", NULL, "There are no progress records, so compute cannot be told from waiting.",
     "Wrap the loader in rankfit.progress(), or in C call rankfit_progress_wait() and "
     "rankfit_progress_batch().",
     NULL, explain_unknown, NULL, NULL},
};

struct rf_verdict rf_diagnose(const struct rf_metrics *metrics, const struct rf_job_metrics *job)
{
    struct rf_verdict verdict = {diagnoses, *job, *metrics, 1, rf_averages_of(metrics), NAN};

    while (verdict.diagnosis->applies && !verdict.diagnosis->applies(&verdict))
        verdict.diagnosis++;
    if (verdict.diagnosis->applies)
        verdict.workers =
            (verdict.diagnosis->workers ? verdict.diagnosis->workers : planned_workers)(&verdict);
    if (verdict.workers > RF_MAX_WORKERS)
        verdict.workers = RF_MAX_WORKERS;
    return verdict;
}

void rf_verdict_describe(const struct rf_verdict *verdict, size_t world_count, json_object *report)
{
    const struct rf_diagnosis *diagnosis = verdict->diagnosis;

    rf_json_add_text(report, "diagnosis", diagnosis->key);
    rf_json_add_text(report, "finding", diagnosis->finding);
    rf_json_add_array(report, "evidence");
    rf_json_add_text(report, "advice", diagnosis->advice);
    rf_json_add_array(report, "suggested_options");
    if (verdict->world_count < world_count)
        EVIDENCE(report, "This holds for %zu of the %zu worlds.", verdict->world_count,
                 world_count);
    if (diagnosis->workers && !isnan(verdict->workers))
        rf_json_append_text(report, "suggested_options", "--dp-workers=%.0f", verdict->workers);
    diagnosis->explain(verdict, report);
    if (verdict->metrics.observed_workers < verdict->metrics.planned_workers)
        warn_of_worker_count(verdict, report);
    if (verdict->job.shortfall > 0 && verdict->workers > verdict->metrics.planned_workers)
        rf_json_append_text(
            report, "warnings",
            "The job was %s CPUs short of its plan, as the node or the site gives no more. "
            "Make the loader cheaper, or use another partition.",
            NUMBER(verdict->job.shortfall));
    if (diagnosis->lost_seconds && verdict->mean.startup >= STARTUP_DOMINATES)
        rf_json_append_text(report, "warnings", "Start-up took %s of the ranks' measured time too.",
                            PERCENT(verdict->mean.startup));
}

const char *rf_diagnosis_title(const char *key)
{
    for (size_t i = 0; i < RF_COUNT_OF(diagnoses); i++)
        if (rf_span_is(rf_span_of(key), diagnoses[i].key))
            return diagnoses[i].title;
    return NULL;
}
