/* The diagnoses that follow a part of the ledger other than the wait for data, and the two for a
 * job in which nothing stands out: healthy and unknown. */
#include "lib/report/verdict/diagnosis.h"

/* Shares of the GPU time from which a cost is notable. */
#define MUCH_STARTUP 0.4
#define MUCH_IDLE 0.25
#define MUCH_UNUSED 0.1
#define MUCH_VALIDATION 0.25
#define MUCH_SAVING 0.15
#define MUCH_EXCHANGE 0.2

#define MOSTLY_FED 0.6   /* of the GPU time */
#define HOLLOW_STEPS 0.2 /* SM activity: kernels that only wait reach this much */
/* Without any progress record, the seconds that launching and ending a job may take. */
#define SECONDS_AROUND_RANKS 30.0
#define SECONDS_TO_SEE_NODES 2.0
#define HARDLY_RUNS 0.05   /* of a CPU, and of a GPU */
#define BRIEF_STARTUP 30.0 /* seconds, as importing PyTorch may take */

static struct rf_cost cost_of(const struct rf_facts *facts, double seconds, double notable_share)
{
    if (!(seconds > 0))
        return (struct rf_cost){0};
    return (struct rf_cost){seconds, seconds >= notable_share * facts->metrics.ledger.total, false};
}

static bool has_progress(const struct rf_facts *facts)
{
    return !isnan(facts->metrics.ledger.parts[RF_PART_STARTUP]);
}

static bool is_long_enough(const struct rf_facts *facts)
{
    return facts->mean.seconds >= RF_TOO_SHORT;
}

static bool has_gpus(const struct rf_facts *facts)
{
    return facts->job.gpus.held > 0 || !isnan(facts->job.gpus.watched_seconds);
}

struct rf_figure rf_ledger_figure(const struct rf_facts *facts, double seconds)
{
    return (has_gpus(facts) ? rf_figure_gpu_time
                            : rf_figure_rank_time)(seconds, facts->metrics.ledger.total);
}

/* The dearest cause need not be large, so the finding has its share and no word for it. */
static void find_share(const struct rf_facts *facts, double seconds, const char *where,
                       json_object *report)
{
    RF_FINDING(report, "%s of the %s time went %s.",
               RF_PERCENT(fmin(seconds / facts->metrics.ledger.total, 1)),
               has_gpus(facts) ? "GPU" : "ranks'", where);
}

static void compare_with_training(const struct rf_facts *facts, const char *what, double seconds,
                                  json_object *report)
{
    const struct rf_ledger *ledger = &facts->metrics.ledger;

    if (!isnan(ledger->steady.seconds))
        RF_EVIDENCE(report, "%s took %s, and training %s.", what,
                    rf_ledger_figure(facts, seconds).text,
                    rf_ledger_figure(facts, ledger->steady.seconds).text);
}

static double unused_seconds(const struct rf_facts *facts)
{
    const struct rf_gpu_use *gpus = &facts->job.gpus;

    return has_progress(facts) || gpus->seconds >= SECONDS_TO_SEE_NODES
               ? rf_unused_gpus(gpus) * gpus->seconds
               : 0;
}

/* Only a job's ledger has idle time, and not a world's. */
static struct rf_cost cost_of_idle_gpus(const struct rf_facts *facts)
{
    double idle = facts->metrics.ledger.parts[RF_PART_IDLE];
    double unused = unused_seconds(facts), seconds = idle - facts->metrics.launching;

    if (isnan(idle))
        return (struct rf_cost){0};
    if (unused > 0)
        return cost_of(facts, fmax(seconds, unused), MUCH_UNUSED);
    if (!has_progress(facts) && !(seconds >= SECONDS_AROUND_RANKS * facts->job.gpus.held))
        return (struct rf_cost){0};
    return cost_of(facts, seconds, MUCH_IDLE);
}

static void explain_idle_gpus(const struct rf_facts *facts, json_object *report)
{
    const struct rf_gpu_use *gpus = &facts->job.gpus;
    double unused = rf_unused_gpus(gpus), seconds = cost_of_idle_gpus(facts).seconds;

    /* GPUs that were never used are the reason if they make up most of the cost. */
    if (unused_seconds(facts) < seconds / 2) {
        find_share(facts, seconds, "to GPUs on which no rank ran", report);
        compare_with_training(facts, "GPUs without a rank", seconds, report);
        return;
    }
    if (gpus->used == gpus->ranks && gpus->is_meant_for_ranks) {
        RF_FINDING(report, "%.0f of %.0f ranks ran, so %.0f GPU%s had none.", gpus->ranks,
                   gpus->held, unused, unused == 1 ? "" : "s");
        if (gpus->ranks > 1)
            RF_ADVICE(report,
                      "Start a rank for each GPU, with srun or torchrun, or ask for %.0f GPUs.",
                      gpus->used);
        else /* A launcher would only run a plain script several times over. */
            RF_ADVICE(report, "Ask for 1 GPU, or make the program distributed, as with DDP, and "
                              "then start a rank for each GPU.");
    } else {
        RF_FINDING(report, "The job used %s%.0f of its %.0f GPUs.",
                   gpus->in_doubt > 0 ? "at most " : "", gpus->used, gpus->held);
        if (gpus->is_meant_for_ranks)
            RF_ADVICE(report, "Put each rank's model on a GPU of its own, as with "
                              "torch.cuda.set_device(LOCAL_RANK), or ask for fewer GPUs.");
        else
            RF_ADVICE(
                report,
                "Ask for fewer GPUs, or make the program distributed, as with DDP and torchrun.");
    }
    if (gpus->nodes_used < gpus->nodes) {
        RF_EVIDENCE(report, "Its processes ran on %.0f of its %.0f nodes.", gpus->nodes_used,
                    gpus->nodes);
        RF_ADVICE(report, "A batch script runs on the first node alone. Ask for fewer nodes and "
                          "GPUs, or if the program is distributed, start it with srun.");
    }
    RF_EVIDENCE(report, "The unused GPUs were held for %s.", rf_figure_seconds(gpus->seconds).text);
}

const struct rf_diagnosis rf_gpus_idle = {
    .key = "gpus_idle",
    .title = "GPUs stand idle",
    .advice = "Move what needs no GPU into a job of its own, and let trainings that run side by "
              "side end together, or ask for fewer GPUs.",
    .cost = cost_of_idle_gpus,
    .explain = explain_idle_gpus,
};

static struct rf_cost cost_of_startup(const struct rf_facts *facts)
{
    double seconds = rf_sum(facts->metrics.ledger.parts[RF_PART_STARTUP], facts->metrics.launching);

    if (!has_progress(facts) && !(seconds >= SECONDS_AROUND_RANKS * facts->job.gpus.held))
        return (struct rf_cost){0};
    /* A program that never takes a batch may be a server, which is not starting but waiting. */
    if (has_progress(facts) && isnan(facts->metrics.ledger.steady.seconds) &&
        !facts->job.gpus.may_be_starting)
        return (struct rf_cost){0};
    return cost_of(facts, seconds, MUCH_STARTUP);
}

bool rf_startup_is_brief(const struct rf_facts *facts)
{
    return cost_of_startup(facts).seconds <
           BRIEF_STARTUP *
               fmin(facts->metrics.gpus, facts->job.gpus.ranks * facts->job.gpus.gpus_per_rank);
}

static void explain_startup(const struct rf_facts *facts, json_object *report)
{
    double launching = facts->metrics.launching, seconds = cost_of_startup(facts).seconds;

    find_share(facts, seconds, "before the first batch", report);
    compare_with_training(facts, "Start-up", seconds, report);
    if (launching >= seconds / 100)
        RF_EVIDENCE(report, "Of that, %s were idle time before the first rank.",
                    rf_ledger_figure(facts, launching).text);
    rf_tell_of_cpus(facts, report);
    if (rf_startup_is_brief(facts) && facts->mean.seconds > 0)
        RF_ADVICE(
            report,
            "It weighs only because the training was short, and a longer one will not notice it.");
}

const struct rf_diagnosis rf_startup_bound = {
    .key = "startup_bound",
    .title = "Long start-up",
    .advice = "Prepare data and compile outside the job, keep the "
              "environment on a fast disk, or train longer in each start.",
    .cost = cost_of_startup,
    .explain = explain_startup,
};

static struct rf_cost cost_of_straggler(const struct rf_facts *facts)
{
    const struct rf_job_metrics *job = &facts->job;

    if (facts->metrics.straggler.world && is_long_enough(facts))
        return cost_of(facts, facts->metrics.straggler.lost_seconds, 0);
    if (job->slow_gpu)
        return cost_of(
            facts, (job->others_busy_seconds - job->slow_gpu->busy_seconds) * facts->metrics.gpus,
            0);
    return (struct rf_cost){0};
}

static void explain_straggler(const struct rf_facts *facts, json_object *report)
{
    const struct rf_straggler *slow = &facts->metrics.straggler;
    const struct rf_device_record *gpu = facts->job.slow_gpu;
    const struct rf_rank_record *rank = slow->rank;
    double waited;

    if (!slow->world) {
        RF_EVIDENCE(report,
                    "%.60s, on %.64s, was %s utilised, and the others %s. A GPU that waits in NCCL "
                    "counts as utilised.",
                    gpu->uuid, gpu->node, RF_PERCENT(gpu->busy_seconds / gpu->seconds),
                    RF_PERCENT(fmin(facts->job.others_busy_seconds / gpu->seconds, 1)));
        return;
    }
    RF_EVIDENCE(report, "Rank %u of %.60s%s%s waited %s %s of the time, the others %s.", rank->rank,
                slow->world->series, rank->node[0] ? ", on " : "", rank->node,
                slow->waits_for_data ? "for data" : "in collectives", RF_PERCENT(slow->own_share),
                RF_PERCENT(slow->others_share));
    if (slow->waits_for_data && rf_span_is(rf_span_of(rank->loader.limit), "cpus"))
        RF_ADVICE(report, "Even out the ranks' data. That rank's loader ran out of CPUs, so "
                          "--dp-workers=auto asks for more next time.");
    waited = rank->steady_usage.own.cpu_wait / rank->steady_usage_seconds;
    if (waited >= RF_WAITS_FOR_CPU)
        RF_EVIDENCE(report, "It waited for a CPU %s of the time.", RF_PERCENT(waited));
}

const struct rf_diagnosis rf_straggler_diagnosis = {
    .key = "straggler",
    .title = "One rank is slow",
    .finding = "The other ranks waited for one.",
    .advice = "More CPUs for all will not help. Even out the ranks' data and work; if the same "
              "node is slow again, --exclude it and tell your admin.",
    .cost = cost_of_straggler,
    .explain = explain_straggler,
};

static struct rf_cost cost_of_exchange(const struct rf_facts *facts)
{
    return cost_of(facts, is_long_enough(facts) ? facts->metrics.exchange : 0, MUCH_EXCHANGE);
}

static void explain_exchange(const struct rf_facts *facts, json_object *report)
{
    double waited = facts->mean.own_waiting;

    find_share(facts, facts->metrics.exchange, "to collectives", report);
    RF_EVIDENCE(report, "Collectives took %s of steady state.",
                RF_PERCENT(facts->mean.collectives));
    if (waited >= RF_WAITS_FOR_CPU)
        RF_EVIDENCE(report, "A rank waited for a CPU %s of the time.", RF_PERCENT(waited));
    if (waited >= facts->mean.collectives / 2)
        RF_ADVICE(report, "Each rank that waits for a CPU holds up all. Give the ranks CPUs of "
                          "their own, on a node that is not overloaded.");
}

const struct rf_diagnosis rf_communication_bound = {
    .key = "communication_bound",
    .title = "Ranks wait for each other",
    .advice = "Do more work between exchanges, with a larger batch for each rank or gradient "
              "accumulation, or train on fewer GPUs and nodes.",
    .cost = cost_of_exchange,
    .explain = explain_exchange,
};

/* A rank also spins while it waits for its GPU, so a busy thread alone shows nothing. The host's
 * part is the time in which the GPU rested and the thread cannot have been asleep. */
static struct rf_cost cost_of_host(const struct rf_facts *facts)
{
    double awake = facts->mean.own_awake, share = facts->job.gpu_rest - fmax(1 - awake, 0);

    return cost_of(
        facts,
        awake >= RF_BUSY_THREAD ? share * rf_seconds_in_steps(&facts->metrics.ledger.steady) : 0,
        RF_MUCH_REST);
}

static void explain_host(const struct rf_facts *facts, json_object *report)
{
    RF_EVIDENCE(report, "The GPUs ran no kernel for at least %s of the time in steps.",
                RF_PERCENT(facts->job.gpu_rest));
    RF_EVIDENCE(report, "A rank itself used %s CPUs.", RF_NUMBER(facts->mean.own_cpus));
    if (facts->mean.own_waiting >= facts->job.gpu_rest / 2 && facts->metrics.planned_workers > 0 &&
        !(facts->metrics.planned_rank_cpus >= 1)) {
        rf_json_add_text(report, "advice", NULL);
        rf_advise_of_rank_cpu(rf_message_of("Each rank waited for a CPU %s of the time.",
                                            RF_PERCENT(facts->mean.own_waiting))
                                  .text,
                              report);
    }
}

const struct rf_diagnosis rf_host_bound = {
    .key = "host_bound",
    .title = "The rank's own thread is the limit",
    .finding = "The GPUs rested within the steps, while the training's thread was busy.",
    .advice = "Give the GPU more to do in each call: a larger batch, torch.compile or CUDA graphs. "
              "Move work on the data out of the loop, into a DataLoader's workers.",
    .cost = cost_of_host,
    .explain = explain_host,
};

static struct rf_cost cost_of_validation(const struct rf_facts *facts)
{
    return cost_of(facts, facts->metrics.validation, MUCH_VALIDATION);
}

static void tell_of_waiting_ranks(double own, double all, json_object *report)
{
    if (own < 0.8 * all)
        RF_EVIDENCE(report, "%s of that is the time of ranks that waited for another.",
                    RF_PERCENT(1 - own / all));
}

static void explain_validation(const struct rf_facts *facts, json_object *report)
{
    find_share(facts, facts->metrics.validation, "to validation", report);
    compare_with_training(facts, "Validation", facts->metrics.validation, report);
    tell_of_waiting_ranks(facts->metrics.ledger.parts[RF_PART_VALIDATION],
                          facts->metrics.validation, report);
}

const struct rf_diagnosis rf_validation_bound = {
    .key = "validation_bound",
    .title = "Long validation",
    .advice = "Validate less often or on fewer samples, share it among all ranks, and give its "
              "loader workers too.",
    .cost = cost_of_validation,
    .explain = explain_validation,
};

static struct rf_cost cost_of_saving(const struct rf_facts *facts)
{
    return cost_of(facts, facts->metrics.saving, MUCH_SAVING);
}

static void explain_saving(const struct rf_facts *facts, json_object *report)
{
    find_share(facts, facts->metrics.saving, "to writing checkpoints", report);
    compare_with_training(facts, "Saving", facts->metrics.saving, report);
    tell_of_waiting_ranks(facts->metrics.ledger.parts[RF_PART_SAVING], facts->metrics.saving,
                          report);
}

const struct rf_diagnosis rf_saving_bound = {
    .key = "saving_bound",
    .title = "Long saving",
    .advice = "Save less often, to a faster disk, or in the background, as "
              "torch.distributed.checkpoint.async_save does.",
    .cost = cost_of_saving,
    .explain = explain_saving,
};

/* Utilisation can only speak against the GPUs, as a kernel that waits counts for it. Active SMs can
 * stand in for compute that was not measured. */
double rf_fed_share(const struct rf_facts *facts)
{
    const struct rf_ledger *ledger = &facts->metrics.ledger;
    const struct rf_job_metrics *job = &facts->job;

    if (isnan(ledger->parts[RF_PART_COMPUTE]))
        return fmax(job->gpus.sm_seconds / fmax(ledger->total, job->gpus.watched_seconds), 0);
    return ledger->parts[RF_PART_COMPUTE] / ledger->total *
           (job->sm_activity < HOLLOW_STEPS ? job->sm_activity : 1 - fmax(job->gpu_rest, 0));
}

bool rf_is_healthy(const struct rf_facts *facts)
{
    return rf_fed_share(facts) >= MOSTLY_FED && !(facts->mean.data >= RF_WAITS_FOR_DATA);
}

static void explain_health(const struct rf_facts *facts, json_object *report)
{
    const struct rf_ledger *ledger = &facts->metrics.ledger;

    if (isnan(ledger->parts[RF_PART_COMPUTE]))
        RF_FINDING(report, "The GPUs' SMs were active for %s of the time.",
                   RF_PERCENT(rf_fed_share(facts)));
    else
        RF_FINDING(report, "Compute took %s of the %s time.",
                   RF_PERCENT(ledger->parts[RF_PART_COMPUTE] / ledger->total),
                   has_gpus(facts) ? "GPU" : "ranks'");
    rf_tell_of_cpus(facts, report);
}

const struct rf_diagnosis rf_healthy = {
    .key = "healthy",
    .title = "Healthy",
    .explain = explain_health,
};

static const char *why_unknown(const struct rf_facts *facts)
{
    const struct rf_ledger *ledger = &facts->metrics.ledger;

    if (facts->job.gpus.may_be_starting)
        return "No training step has been seen yet.";
    if (isnan(ledger->steady.seconds))
        return "No rank has recorded a training step.";
    if (!is_long_enough(facts))
        return "The training was too short to judge.";
    if (facts->mean.data >= RF_WAITS_FOR_DATA && isnan(facts->mean.busy))
        return "The GPUs waited for data, and no monitor's records say why.";
    if (facts->job.gpus.in_doubt > 0)
        return "The job had more GPUs than ranks, and without NVML nothing shows how many worked.";
    if (rf_seconds_in_steps(&ledger->steady) < MOSTLY_FED * ledger->total)
        return "Steps took little of the GPU time, and no one cause was measured for the rest.";
    if (isnan(ledger->parts[RF_PART_COMPUTE]))
        return "The loop has no DataLoader, so compute cannot be told from waiting for data.";
    if (ledger->steady.unsplit > 0)
        return "Some ranks have no DataLoader, so their compute cannot be told from waiting.";
    return "The GPUs did little within the steps, and the records do not say why.";
}

static void explain_unknown(const struct rf_facts *facts, json_object *report)
{
    rf_tell_of_workers(facts, report);
    if (facts->job.gpu_rest >= RF_MUCH_REST)
        RF_EVIDENCE(report, "The GPUs ran no kernel for at least %s of the time in steps.",
                    RF_PERCENT(facts->job.gpu_rest));
    else if (facts->job.sm_activity < HOLLOW_STEPS)
        RF_EVIDENCE(report, "Their SMs were active for %s of the time in steps.",
                    RF_PERCENT(facts->job.sm_activity));
    if (facts->job.probe_is_off)
        RF_ADVICE(report,
                  "The probe has turned itself off, so wrap the loader in rankfit.progress().");
    else if (facts->job.lost_probe)
        RF_ADVICE(report, "%s", facts->job.lost_probe);
    else if (facts->mean.used_cpus < HARDLY_RUNS && !(facts->job.utilisation >= HARDLY_RUNS) &&
             facts->job.gpus.seconds >= RF_SECONDS_TO_START)
        RF_ADVICE(report, "Its processes hardly ran. If they are not meant to wait, the job's "
                          "output or py-spy dump shows what they wait for.");
    if (facts->metrics.gpus > 0 && !has_progress(facts) && !facts->job.gpus.may_be_starting)
        return;
    if (!facts->job.probe_is_off && !facts->job.lost_probe)
        rf_json_add_text(report, "advice", NULL);
    RF_FINDING(report, "%s",
               facts->metrics.gpus > 0 ? why_unknown(facts) : "No rank has been recorded.");
}

const struct rf_diagnosis rf_unknown = {
    .key = "unknown",
    .finding = "No training loop was seen, so compute cannot be told from waiting.",
    .advice = "rankfit sees PyTorch's loops by itself. In another program, wrap the loader in "
              "rankfit.progress(), or in C call rankfit_progress_wait() and "
              "rankfit_progress_batch().",
    .explain = explain_unknown,
};
