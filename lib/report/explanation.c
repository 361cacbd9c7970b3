#include "lib/report/explanation.h"

#include "lib/report/figures.h"

#define PERCENT(share) rf_figure_percent(share).text
#define NUMBER(value) rf_figure_number(value).text

/* Sampling can miss the workers of a shorter run. */
#define SECONDS_TO_COUNT_WORKERS 2.0

void rf_report_say(json_object *report, const char *key, const char *format, ...)
{
    struct rf_message sentence;
    va_list arguments;

    va_start(arguments, format);
    rf_message_set_list(&sentence, format, arguments);
    va_end(arguments);
    json_object_array_add(json_object_object_get(report, key),
                          json_object_new_string(sentence.text));
}

static const struct {
    const char *finding, *advice;
} words[RF_DIAGNOSES] = {
    [RF_UNKNOWN] = {"There are no progress records, so compute cannot be told from waiting.",
                    "Wrap the loader in rankfit.progress(), or in C call rankfit_progress_wait() "
                    "and rankfit_progress_batch()."},
    [RF_HEALTHY] = {"The GPUs hardly waited for data.", NULL},
    [RF_CPUS_IDLE] = {"The GPUs were fed, and most of the CPUs had nothing to do.",
                      "With fewer CPUs the job starts sooner, and leaves more to others."},
    [RF_STARTUP_BOUND] = {"Much of the GPU time went before the first batch.",
                          "More CPUs will not help. Prepare data and compile outside the job, keep "
                          "the environment on a fast disk, or train longer in each start."},
    [RF_CPU_STARVED] = {"The GPUs waited for data while the loader waited for a CPU.",
                        "Ask for more workers, as each brings a CPU, and start RANKFIT_WORKERS of "
                        "them."},
    [RF_TOO_FEW_WORKERS] = {"The GPUs waited for data while every worker was busy.",
                            "Give each rank more workers, and start RANKFIT_WORKERS of them."},
    [RF_STORAGE_BOUND] = {"The GPUs waited for data while the loader slept, as it does on slow "
                          "storage.",
                          "More CPUs will not help. Copy the data to the node's own disk, or pack "
                          "small files into large ones."},
    [RF_STRAGGLER] = {"The other ranks waited for one.",
                      "More CPUs for all will not help. Even out the ranks' data and work; if the "
                      "same node is slow again, --exclude it and tell your admin."},
};

static void tell_of_gpus(const struct rf_verdict *verdict, json_object *report)
{
    if (!isnan(verdict->shares.data))
        rf_report_say(report, "evidence", "Waiting for data took %s of steady state.",
                      PERCENT(verdict->shares.data));
    else if (!isnan(verdict->setting.utilisation))
        rf_report_say(report, "evidence", "NVML shows the GPUs %s utilised.",
                      PERCENT(verdict->setting.utilisation));
}

static void tell_of_loader(const struct rf_shares *shares, json_object *report)
{
    /* The threads of one worker can be awake for longer than it lives. */
    double awake = rf_sum(shares->busy, shares->waiting), whole = fmax(awake, 1);

    if (isnan(shares->busy))
        return;
    rf_report_say(report, "evidence", "%s: on a CPU %s, waiting for one %s, asleep %s.",
                  shares->workers > 0 ? "Workers" : "Ranks, with no workers",
                  PERCENT(shares->busy / whole), PERCENT(shares->waiting / whole),
                  PERCENT(1 - awake / whole));
}

static void tell_of_straggler(const struct rf_straggler *slow, json_object *report)
{
    const struct rf_rank_record *rank = slow->rank;
    double waited = rank->steady_usage.own.cpu_wait / rank->steady_usage_seconds;

    rf_report_say(report, "evidence",
                  "Rank %u of %.60s%s%s waited %s %s of the time, the others %s.", rank->rank,
                  slow->world->series, rank->node[0] ? ", on " : "", rank->node,
                  slow->waits_for_data ? "for data" : "in collectives", PERCENT(slow->own_share),
                  PERCENT(slow->others_share));
    if (waited >= 0.1)
        rf_report_say(report, "evidence", "It waited for a CPU %s of the time.", PERCENT(waited));
}

static void give_evidence(const struct rf_verdict *verdict, json_object *report)
{
    const struct rf_shares *shares = &verdict->shares;

    if (verdict->diagnosis == RF_STRAGGLER) {
        tell_of_straggler(&verdict->signs.straggler, report);
        return;
    }
    if (verdict->diagnosis == RF_STARTUP_BOUND)
        rf_report_say(
            report, "evidence", "Start-up took %s, and training %s.",
            rf_figure_gpu_time(verdict->signs.ledger.parts[RF_PART_STARTUP],
                               verdict->signs.ledger.total)
                .text,
            rf_figure_gpu_time(verdict->signs.ledger.steady.seconds, verdict->signs.ledger.total)
                .text);
    tell_of_gpus(verdict, report);
    if (verdict->diagnosis >= RF_CPU_STARVED ||
        (verdict->diagnosis == RF_UNKNOWN && shares->workers > 0))
        tell_of_loader(shares, report);
    else if (!isnan(shares->used_cpus))
        rf_report_say(report, "evidence", "A rank and its workers used %s CPUs.",
                      NUMBER(shares->used_cpus));
    if (verdict->diagnosis == RF_STORAGE_BOUND && shares->bytes_per_second >= 1)
        rf_report_say(report, "evidence", "Each rank's loader read %s a second.",
                      rf_figure_bytes(shares->bytes_per_second).text);
}

static void warn_of_workers(const struct rf_verdict *verdict, json_object *report)
{
    double planned = verdict->signs.planned_workers, observed = verdict->signs.observed_workers;
    bool too_many = observed > planned && verdict->diagnosis == RF_CPU_STARVED;

    /* More than planned is usual, with a second loader for validation. */
    if ((observed < planned || too_many) && verdict->shares.seconds >= SECONDS_TO_COUNT_WORKERS)
        rf_report_say(
            report, "warnings",
            "%s worker%s seen in a rank, for %s planned; pass RANKFIT_WORKERS to the loader.",
            NUMBER(observed), observed == 1 ? " was" : "s were", NUMBER(planned));
    if (verdict->setting.shortfall > 0 && verdict->workers > planned)
        rf_report_say(
            report, "warnings",
            "The job was %s CPUs short of its plan, as the node or the site gives no more. "
            "Make the loader cheaper, or use another partition.",
            NUMBER(verdict->setting.shortfall));
}

static const char *finding_of(const struct rf_verdict *verdict, const struct rf_records *records)
{
    bool has_no_workers = verdict->diagnosis == RF_TOO_FEW_WORKERS && verdict->shares.workers == 0;

    if (has_no_workers)
        return "The GPUs waited while each rank loaded its own data.";
    if (verdict->diagnosis != RF_UNKNOWN)
        return words[verdict->diagnosis].finding;
    if (!records->world_count)
        return "No rank has been recorded.";
    if (!isnan(verdict->shares.data))
        return "The GPUs waited for data, and no monitor's records say why.";
    return isnan(verdict->shares.startup) ? words[RF_UNKNOWN].finding
                                          : "No rank has recorded a training step.";
}

static const char *advice_of(const struct rf_verdict *verdict, const struct rf_records *records)
{
    if (verdict->diagnosis == RF_UNKNOWN &&
        (!records->world_count || !isnan(verdict->shares.startup)))
        return NULL;
    if (verdict->diagnosis == RF_CPUS_IDLE && verdict->workers == verdict->signs.planned_workers)
        return "Leave out --cpus-per-task and its like, and the job gets the plan's CPUs.";
    if (verdict->diagnosis == RF_CPU_STARVED && rf_left_cpus_unused(verdict))
        return "The ranks used under half of their CPUs. Something pins their threads, as "
               "OMP_PROC_BIND does, or other work takes those CPUs.";
    return words[verdict->diagnosis].advice;
}

void rf_verdict_describe(const struct rf_verdict *verdict, const struct rf_records *records,
                         json_object *report)
{
    bool changes_workers = verdict->diagnosis == RF_CPU_STARVED ||
                           verdict->diagnosis == RF_TOO_FEW_WORKERS ||
                           verdict->diagnosis == RF_CPUS_IDLE;

    rf_json_add_text(report, "diagnosis", rf_diagnosis_key(verdict->diagnosis));
    rf_json_add_text(report, "finding", finding_of(verdict, records));
    rf_json_add_array(report, "evidence");
    if (verdict->world_count < records->world_count)
        rf_report_say(report, "evidence", "This holds for %zu of the %zu worlds.",
                      verdict->world_count, records->world_count);
    give_evidence(verdict, report);
    rf_json_add_text(report, "advice", advice_of(verdict, records));
    rf_json_add_array(report, "suggested_options");
    if (changes_workers && !isnan(verdict->workers))
        rf_report_say(report, "suggested_options", "--dp-workers=%.0f", verdict->workers);
    if (!isnan(verdict->rank_cpus))
        rf_report_say(report, "suggested_options", "--dp-rank-cpus=%.0f", verdict->rank_cpus);
    warn_of_workers(verdict, report);
    if (verdict->diagnosis >= RF_CPU_STARVED && verdict->shares.startup >= RF_STARTUP_DOMINATES)
        rf_report_say(report, "warnings", "Start-up took %s of the ranks' measured time too.",
                      PERCENT(verdict->shares.startup));
}
