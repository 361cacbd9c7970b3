#include "lib/report/verdict/verdict.h"

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/report/verdict/loader_advice.h"

/* Of the job's steady state: what some of its worlds must have lost, to be notable for all. */
#define WORTH_NAMING 0.05
#define WORTH_MENTIONING 0.15 /* of the GPU time, for a cause that is not notable */

enum scope {
    ENDING,     /* goes before all others, in the order of the table */
    WHOLE,      /* is judged from the sums of all worlds */
    EACH_WORLD, /* is judged in each, as sums would blur it */
    LOADER,     /* likewise; these share the wait for data, and compete with others by their sum */
    REMAINDER   /* has no cost */
};

static const struct row {
    const struct rf_diagnosis *diagnosis;
    enum scope scope;
} rows[] = {
    {&rf_memory_ran_out, ENDING},
    {&rf_failed, ENDING},
    {&rf_hung, ENDING},
    {&rf_gpus_idle, WHOLE},
    {&rf_startup_bound, WHOLE},
    {&rf_straggler_diagnosis, EACH_WORLD},
    {&rf_cpu_starved, LOADER},
    {&rf_too_few_workers, LOADER},
    {&rf_storage_bound, LOADER},
    {&rf_workers_restart, LOADER},
    {&rf_communication_bound, WHOLE},
    {&rf_host_bound, WHOLE},
    {&rf_validation_bound, WHOLE},
    {&rf_saving_bound, WHOLE},
    {&rf_cpus_idle, REMAINDER},
    {&rf_healthy, REMAINDER},
    {&rf_unknown, REMAINDER},
};

_Static_assert(RF_COUNT_OF(rows) <= RF_MOST_CAUSES, "each diagnosis can be a cause");

static enum scope scope_of(const struct rf_cause *cause)
{
    const struct row *row = rows;

    while (row->diagnosis != cause->diagnosis)
        row++;
    return row->scope;
}

static struct rf_facts facts_of(const struct rf_metrics *metrics, const struct rf_job_metrics *job)
{
    return (struct rf_facts){*job, *metrics, rf_averages_of(metrics)};
}

/* The cause has the facts of just those worlds for which the diagnosis holds. */
static struct rf_cause cause_in_worlds(const struct rf_diagnosis *diagnosis,
                                       const struct rf_facts *worlds, size_t count)
{
    struct rf_cause cause = {.diagnosis = diagnosis};
    struct rf_metrics sum = rf_metrics_empty();

    for (size_t i = 0; i < count; i++) {
        struct rf_cost cost = diagnosis->cost(&worlds[i]);

        if (!(cost.seconds > 0))
            continue;
        cause.cost.seconds += cost.seconds;
        cause.cost.is_estimate |= cost.is_estimate;
        cause.world_count++;
        rf_metrics_add(&sum, &worlds[i].metrics);
    }
    if (count)
        cause.facts = facts_of(&sum, &worlds[0].job);
    return cause;
}

static double weight_of(const struct rf_cause *cause, double lost_to_loaders)
{
    enum scope scope = scope_of(cause);

    return scope == ENDING ? INFINITY : scope == LOADER ? lost_to_loaders : cause->cost.seconds;
}

static bool goes_before(const struct rf_cause *a, const struct rf_cause *b, double lost_to_loaders)
{
    double one = weight_of(a, lost_to_loaders), other = weight_of(b, lost_to_loaders);

    return one != other ? one > other : !isinf(one) && a->cost.seconds > b->cost.seconds;
}

static void find_causes(struct rf_verdict *verdict, const struct rf_facts *worlds, size_t count)
{
    const struct rf_ledger *ledger = &verdict->facts.metrics.ledger;
    double trained = isnan(ledger->steady.seconds) ? ledger->total : ledger->steady.seconds;
    struct rf_cause *causes = verdict->causes;
    double lost_to_loaders = 0;

    for (const struct row *row = rows; row->scope != REMAINDER; row++) {
        struct rf_cause cause =
            row->scope == EACH_WORLD || row->scope == LOADER
                ? cause_in_worlds(row->diagnosis, worlds, count)
                : (struct rf_cause){row->diagnosis, row->diagnosis->cost(&verdict->facts),
                                    verdict->facts, verdict->world_count};

        /* A hang is one long wait, for data or in a collective, and says nothing of either. */
        if (verdict->facts.metrics.hang.world && row->scope != ENDING &&
            row->diagnosis != &rf_gpus_idle)
            continue;
        cause.cost.seconds = cause.cost.seconds > 0 ? fmin(cause.cost.seconds, ledger->total) : 0;
        if (cause.cost.seconds > 0 || cause.cost.is_notable)
            causes[verdict->cause_count++] = cause;
        lost_to_loaders += row->scope == LOADER ? cause.cost.seconds : 0;
    }
    for (size_t i = 0; i < verdict->cause_count; i++) {
        struct rf_cause cause = causes[i];
        size_t place = i;

        if (scope_of(&cause) != WHOLE)
            cause.cost.is_notable = weight_of(&cause, lost_to_loaders) >= WORTH_NAMING * trained;
        for (; place > 0 && goes_before(&cause, &causes[place - 1], lost_to_loaders); place--)
            causes[place] = causes[place - 1];
        causes[place] = cause;
    }
}

static bool is_trifle(const struct rf_cause *cause)
{
    return cause->diagnosis == &rf_startup_bound && !cause->cost.is_notable &&
           rf_startup_is_brief(&cause->facts);
}

/* A cause that is not notable is named only if it is larger than the time that nothing explains. */
static const struct rf_cause *dearest_cause(const struct rf_verdict *verdict)
{
    const struct rf_cause *notable = NULL;
    double unexplained = (1 - rf_fed_share(&verdict->facts)) * verdict->facts.metrics.ledger.total;

    for (size_t i = verdict->cause_count; i-- > 0;) {
        unexplained -= verdict->causes[i].cost.seconds;
        if (verdict->causes[i].cost.is_notable)
            notable = &verdict->causes[i];
    }
    if (!verdict->cause_count || (!notable && rf_is_healthy(&verdict->facts)))
        return NULL;
    if (notable && is_trifle(verdict->causes))
        return notable;
    return verdict->causes[0].cost.seconds > unexplained ? verdict->causes : notable;
}

static double at_most_workers(double count)
{
    return count > RF_MAX_WORKERS ? RF_MAX_WORKERS : count;
}

/* The worlds for which the diagnosis holds, or else all. */
static const struct rf_facts *facts_for(const struct rf_verdict *verdict,
                                        const struct rf_diagnosis *diagnosis)
{
    const struct rf_cause *cause = rf_verdict_cause(verdict, diagnosis);

    return cause ? &cause->facts : &verdict->facts;
}

/* A short trial is mostly start-up, and must still tell the next job what its loader needs. */
static void find_need(struct rf_verdict *verdict)
{
    const struct rf_facts *facts = &verdict->facts;
    const struct rf_diagnosis *source = rf_cpus_were_idle(facts) ? &rf_cpus_idle : NULL;
    struct rf_need *need = &verdict->need, of_all = rf_need_of(facts);

    for (size_t i = verdict->cause_count; i-- > 0;)
        if (scope_of(&verdict->causes[i]) == LOADER && verdict->causes[i].cost.is_notable)
            source = verdict->causes[i].diagnosis;
    *need = (struct rf_need){.workers = NAN, .cpus = NAN};
    if (!source && !(facts->mean.seconds > 0) && verdict->diagnosis != &rf_healthy)
        return;
    /* Each further worker takes more memory, and in a hang all are idle. */
    if (verdict->diagnosis == &rf_memory_ran_out || facts->metrics.hang.world) {
        need->workers = need->cpus = rf_present_workers(facts);
        return;
    }
    verdict->need_diagnosis = source;
    *need = rf_need_of(facts_for(verdict, source));
    /* What is enough for the worlds that waited may be too little for the others. */
    need->cpus = at_most_workers(fmax(need->cpus, of_all.cpus));
    need->workers = at_most_workers(fmax(need->workers, need->cpus));
}

static void judge(struct rf_verdict *verdict, const struct rf_facts *worlds, size_t count)
{
    const struct rf_facts *facts = &verdict->facts;
    const struct rf_cause *cause;

    find_causes(verdict, worlds, count);
    cause = dearest_cause(verdict);
    if (cause) {
        verdict->diagnosis = cause->diagnosis;
        verdict->lost_seconds = cause->cost.is_estimate ? NAN : cause->cost.seconds;
    } else if (rf_cpus_were_idle(facts) && (rf_is_healthy(facts) || isnan(facts->mean.data))) {
        verdict->diagnosis = &rf_cpus_idle;
    } else if (rf_is_healthy(facts)) {
        verdict->diagnosis = &rf_healthy;
    } else {
        verdict->diagnosis = &rf_unknown;
        verdict->lost_seconds = NAN;
    }
    find_need(verdict);
}

const struct rf_diagnosis *rf_diagnose_world(const struct rf_records *records,
                                             const struct rf_world_record *world,
                                             const struct rf_job_metrics *job)
{
    struct rf_metrics metrics = rf_metrics_of_world(world, job->gpus.gpus_per_rank);
    struct rf_verdict verdict = {.world_count = 1};

    metrics.failure = rf_failure_of_world(records, world);
    metrics.hang = rf_hang_of_world(records, world);
    verdict.facts = facts_of(&metrics, job);
    judge(&verdict, &verdict.facts, 1);
    return verdict.diagnosis;
}

/* The GPUs that a job does use wait for its first rank too, in each of its allocations. */
static double seconds_of_launching(const struct rf_records *records, const struct rf_gpu_use *gpus)
{
    double sum = 0;

    for (size_t i = 0; i < records->allocation_count; i++) {
        const struct rf_allocation_record *allocation = &records->allocations[i];
        double first = NAN;

        for (size_t j = 0; j < records->world_count; j++)
            if (records->worlds[j].start >= allocation->start &&
                records->worlds[j].start <= allocation->end)
                first = fmin(first, records->worlds[j].start);
        sum += fmax((first - allocation->start) * (allocation->gpus - rf_unused_gpus(gpus)), 0);
    }
    return sum;
}

struct rf_verdict rf_diagnose_job(const struct rf_records *records)
{
    struct rf_job_metrics job = rf_metrics_of_job(records);
    struct rf_ledger ledger = rf_ledger_of_job(records);
    struct rf_facts *worlds = rf_allocate(records->world_count, sizeof(*worlds));
    struct rf_verdict verdict = {.world_count = records->world_count};
    struct rf_metrics all = rf_metrics_empty();
    size_t count = 0;

    for (size_t i = 0; i < records->world_count; i++) {
        struct rf_metrics metrics =
            rf_metrics_of_world(&records->worlds[i], job.gpus.gpus_per_rank);

        /* A step that prepares the data is no part of the training. */
        if (!isnan(ledger.steady.seconds) && isnan(metrics.ledger.parts[RF_PART_STARTUP]))
            continue;
        worlds[count++] = facts_of(&metrics, &job);
        rf_metrics_add(&all, &metrics);
    }
    all.ledger = ledger;
    all.launching =
        fmin(seconds_of_launching(records, &job.gpus), fmax(ledger.parts[RF_PART_IDLE], 0));
    all.failure = rf_failure_of_job(records);
    all.hang = rf_hang_of_job(records);
    verdict.facts = facts_of(&all, &job);
    judge(&verdict, worlds, count);
    free(worlds);
    return verdict;
}

const struct rf_cause *rf_verdict_cause(const struct rf_verdict *verdict,
                                        const struct rf_diagnosis *diagnosis)
{
    for (size_t i = 0; i < verdict->cause_count; i++)
        if (verdict->causes[i].diagnosis == diagnosis)
            return &verdict->causes[i];
    return NULL;
}

void rf_add_advice(struct rf_message more, json_object *report)
{
    const char *advice = rf_json_text(report, "advice");

    RF_ADVICE(report, "%s%s%s", advice ? advice : "", advice ? " " : "", more.text);
}

/* Whatever cost a training more, its owner must hear of GPUs that it need not have asked for. */
static void advise_of_gpus(const struct rf_gpu_use *gpus, json_object *report)
{
    if (rf_unused_gpus(gpus) > 0)
        RF_MORE_ADVICE(report, "The job never used %.0f of its %.0f GPUs.", rf_unused_gpus(gpus),
                       gpus->held);
    else if (gpus->in_doubt > 0)
        RF_MORE_ADVICE(report,
                       "Check that the job uses all %.0f GPUs, as only %.0f process%s trained.",
                       gpus->held, gpus->ranks, gpus->ranks == 1 ? "" : "es");
}

void rf_verdict_explain(const struct rf_verdict *verdict, const struct rf_diagnosis *diagnosis,
                        json_object *report)
{
    const struct rf_cause *cause = rf_verdict_cause(verdict, diagnosis);
    const struct rf_facts *facts = facts_for(verdict, diagnosis);

    rf_json_add_text(report, "diagnosis", diagnosis->key);
    rf_json_add_text(report, "finding", diagnosis->finding);
    rf_json_add_array(report, "evidence");
    rf_json_add_text(report, "advice", diagnosis->advice);
    rf_json_add_array(report, "suggested_options");
    if (cause && cause->world_count < verdict->world_count)
        RF_EVIDENCE(report, "This holds for %zu of the %zu worlds.", cause->world_count,
                    verdict->world_count);
    diagnosis->explain(facts, report);
    if (verdict->need_diagnosis && diagnosis != &rf_failed)
        rf_advise_of_need(facts_for(verdict, verdict->need_diagnosis), &verdict->need,
                          diagnosis == verdict->need_diagnosis, report);
    else if (facts->metrics.loader.state[0] && diagnosis != &rf_failed &&
             fabs(verdict->need.cpus - facts->metrics.planned_workers) > 0)
        rf_tell_what_auto_takes(&verdict->need, report);
    rf_warn_of_workers(facts, &verdict->need, report);
}

void rf_verdict_describe(const struct rf_verdict *verdict, json_object *report)
{
    double total = verdict->facts.metrics.ledger.total;
    json_object *causes;

    rf_verdict_explain(verdict, verdict->diagnosis, report);
    if (verdict->diagnosis != &rf_gpus_idle && verdict->facts.mean.seconds > 0)
        advise_of_gpus(&verdict->facts.job.gpus, report);
    rf_tell_of_loader_count(&verdict->facts.metrics.loader, verdict->need.cpus, report);
    rf_json_add_measure(report, "lost_gpu_seconds", verdict->lost_seconds);
    causes = rf_json_add_array(report, "causes");
    for (const struct rf_cause *cause = verdict->causes;
         cause < verdict->causes + verdict->cause_count; cause++) {
        double seconds = cause->cost.is_estimate ? NAN : cause->cost.seconds;
        json_object *item = rf_json_append_object(causes);

        rf_json_add_text(item, "diagnosis", cause->diagnosis->key);
        rf_json_add_measure(item, "gpu_seconds", seconds);
        if (cause->diagnosis != verdict->diagnosis && !is_trifle(cause) &&
            (cause->cost.is_notable || seconds >= WORTH_MENTIONING * total))
            RF_EVIDENCE(report, "Also: %s (%s).", cause->diagnosis->title,
                        rf_ledger_figure(&verdict->facts, seconds).text);
    }
}

const char *rf_diagnosis_title(const char *key)
{
    for (size_t i = 0; i < RF_COUNT_OF(rows); i++)
        if (rf_span_is(rf_span_of(key), rows[i].diagnosis->key))
            return rows[i].diagnosis->title;
    return NULL;
}
