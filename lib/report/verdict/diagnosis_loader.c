/* The diagnoses of the loader and its CPUs. The wait for data is one cost, and what the workers did
 * meanwhile tells which of four diagnoses it belongs to. */
#include "lib/report/verdict/need.h"

static bool knows_wait(const struct rf_facts *facts)
{
    return !isnan(facts->mean.data);
}

/* The ranks that do not load wait for those that do. */
static struct rf_cost lost_to_loader(const struct rf_facts *facts, bool is_the_reason)
{
    const struct rf_metrics *metrics = &facts->metrics;
    double seconds = metrics->ledger.total - fmax(metrics->ledger.parts[RF_PART_STARTUP], 0);

    if (!is_the_reason)
        return (struct rf_cost){0};
    if (!knows_wait(facts))
        return (struct rf_cost){rf_waiting_share(facts) * seconds, true, true};
    return (struct rf_cost){metrics->trained.data * metrics->gpus / metrics->rank_count, true,
                            false};
}

static void tell_of_gpus(const struct rf_facts *facts, json_object *report)
{
    const struct rf_ledger *ledger = &facts->metrics.ledger;

    if (rf_has_no_loader(facts))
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
    double awake = rf_sum(mean->busy, mean->waiting), whole = fmax(awake, 1);

    tell_of_gpus(facts, report);
    if (fabs(mean->settled_data - mean->data) >= 0.01)
        RF_EVIDENCE(report, "Once the workers were tuned, it took %s.",
                    RF_PERCENT(mean->settled_data));
    if (!isnan(mean->busy))
        RF_EVIDENCE(report, "%s: on a CPU %s, waiting for one %s, asleep %s.",
                    mean->workers > 0                     ? "Workers"
                    : facts->metrics.observed_workers > 0 ? "Ranks, whose workers were idle"
                                                          : "Ranks, with no workers",
                    RF_PERCENT(mean->busy / whole), RF_PERCENT(mean->waiting / whole),
                    RF_PERCENT(1 - awake / whole));
}

void rf_tell_of_workers(const struct rf_facts *facts, json_object *report)
{
    (facts->mean.workers > 0 ? tell_of_loader : rf_tell_of_cpus)(facts, report);
}

void rf_advise_of_rank_cpu(const char *reason, json_object *report)
{
    RF_MORE_ADVICE(report, "%s Give it one of its own.", reason);
    rf_json_append_text(report, "suggested_options", "--dp-rank-cpus=1");
}

static struct rf_cost cost_of_starving(const struct rf_facts *facts)
{
    return lost_to_loader(facts, rf_loader_trouble_of(facts) == RF_LACKS_CPUS);
}

static void tell_of_all_waits(const struct rf_facts *facts, json_object *report)
{
    tell_of_loader(facts, report);
    if (facts->mean.workers > 0 && facts->mean.own_waiting >= RF_WAITS_FOR_CPU)
        RF_EVIDENCE(report, "A rank itself waited for a CPU %s of the time.",
                    RF_PERCENT(facts->mean.own_waiting));
}

static void explain_starving(const struct rf_facts *facts, json_object *report)
{
    tell_of_all_waits(facts, report);
    if (facts->mean.waiting < RF_WAITS_FOR_CPU)
        RF_FINDING(report,
                   "The GPUs waited for data while each rank and its workers took turns on a CPU.");
}

const struct rf_diagnosis rf_cpu_starved = {
    .key = "cpu_starved",
    .title = "Workers wait for a CPU",
    .finding = "The GPUs waited for data while the loader waited for a CPU.",
    .cost = cost_of_starving,
    .explain = explain_starving,
};

static struct rf_cost cost_of_too_few(const struct rf_facts *facts)
{
    enum rf_loader_trouble trouble = rf_loader_trouble_of(facts);

    return lost_to_loader(facts, trouble == RF_LACKS_WORKERS || trouble == RF_WAS_TUNING);
}

static void explain_too_few(const struct rf_facts *facts, json_object *report)
{
    tell_of_loader(facts, report);
    if (rf_loader_trouble_of(facts) == RF_WAS_TUNING) {
        RF_FINDING(report, "The GPUs waited for data until the workers were tuned.");
        RF_ADVICE(report, "A longer training will not notice it, and tuning starts from the "
                          "script's num_workers.");
    } else if (facts->mean.workers == 0) {
        RF_FINDING(report, "The GPUs waited while each rank loaded its own data.");
    }
}

const struct rf_diagnosis rf_too_few_workers = {
    .key = "too_few_workers",
    .title = "Too few workers",
    .finding = "The GPUs waited for data while every worker was busy.",
    .cost = cost_of_too_few,
    .explain = explain_too_few,
};

static struct rf_cost cost_of_storage(const struct rf_facts *facts)
{
    return lost_to_loader(facts, rf_loader_trouble_of(facts) == RF_SLEEPS);
}

static void explain_storage(const struct rf_facts *facts, json_object *report)
{
    tell_of_all_waits(facts, report);
    if (facts->mean.bytes_per_second >= 1)
        RF_EVIDENCE(report, "Each rank's loader read %s a second.",
                    rf_figure_bytes(facts->mean.bytes_per_second).text);
}

const struct rf_diagnosis rf_storage_bound = {
    .key = "storage_bound",
    .title = "Workers wait for storage",
    .finding = "The GPUs waited for data while the loader slept, as it does on slow storage.",
    .advice = "More CPUs will not help, but faster reading will: copy the data to the node's own "
              "disk, or pack small files into large ones.",
    .cost = cost_of_storage,
    .explain = explain_storage,
};

static struct rf_cost cost_of_restarts(const struct rf_facts *facts)
{
    return lost_to_loader(facts, rf_loader_trouble_of(facts) == RF_RESTARTS);
}

static void explain_restarts(const struct rf_facts *facts, json_object *report)
{
    tell_of_gpus(facts, report);
    RF_EVIDENCE(report,
                "%s of that wait was for an epoch's first batch, or for its workers to end.",
                RF_PERCENT(facts->mean.turnover / facts->mean.data));
}

const struct rf_diagnosis rf_workers_restart = {
    .key = "workers_restart",
    .title = "Workers start anew in each epoch",
    .finding = "The GPUs waited for data mostly while new workers started.",
    .cost = cost_of_restarts,
    .explain = explain_restarts,
};

static void explain_idle_cpus(const struct rf_facts *facts, json_object *report)
{
    rf_tell_of_cpus(facts, report);
    if (rf_has_no_loader(facts))
        RF_FINDING(report, "The loop has no DataLoader, and most of the CPUs had nothing to do.");
    else if (!rf_is_healthy(facts))
        RF_FINDING(report, "Most of the CPUs had nothing to do.");
    if (rf_need_of(facts).cpus == facts->metrics.planned_workers)
        RF_ADVICE(report,
                  "Leave out --cpus-per-task and its like, and the job gets the plan's CPUs.");
}

const struct rf_diagnosis rf_cpus_idle = {
    .key = "cpus_idle",
    .title = "CPUs are left idle",
    .finding = "The GPUs were fed, and most of the CPUs had nothing to do.",
    .advice = "With fewer CPUs the job starts sooner, and leaves more to others.",
    .explain = explain_idle_cpus,
};
