#include "lib/report/verdict/loader_advice.h"

#include <string.h>

#define SECONDS_TO_COUNT_WORKERS 2.0 /* Sampling can miss the workers of a shorter run. */

#define FORCE "--dp-loader=force"

/* Why a loader was left alone, or what stopped the tuner. */
static const struct obstacle {
    const char *word, *why;
    const char *fix; /* for a loader that was left; NULL if only the script can give it more */
} obstacles[] = {
    {"no_workers", "its data may not survive a fork", FORCE},
    {"doubt", "it did not look like a training's", FORCE},
    {"iterable", "an IterableDataset's batches depend on the count", NULL},
    {"reads_variable", "the script reads RANKFIT_WORKERS", NULL},
    {"several", "the script trains from several at once", NULL},
    {"stateful", "its saved state depends on the count", NULL},
    {"depends_on_count", "its samples depend on the count", "a number in place of auto"},
    {"cpus", "the CPUs were used up", NULL},
    {"no_gain", "more workers brought no more batches", NULL},
    {"memory", "more would not fit into the job's memory; raise --mem", NULL},
    {"shared_memory", "more would fill /dev/shm; enlarge it, or lower prefetch_factor", NULL},
    {"files", "more would open too many files; raise ulimit -n", NULL},
    {"start", "more would take too long to start in each epoch; set persistent_workers=True", NULL},
    {"most", "that is its most; make a sample faster to load", NULL},
    {NULL, "it was not what the probe expects", NULL},
};

static const struct obstacle *obstacle_of(const char *word)
{
    const struct obstacle *obstacle = obstacles;

    while (obstacle->word && strcmp(obstacle->word, word) != 0)
        obstacle++;
    return obstacle;
}

void rf_tell_of_loader_count(const struct rf_loader_record *loader, double cpus_for_auto,
                             json_object *report)
{
    json_object *object = loader->state[0] ? json_object_new_object() : NULL;

    json_object_object_add(report, "loader", object);
    if (!object)
        return;
    rf_json_add_text(object, "state", loader->state);
    rf_json_add_measure(object, "workers", loader->workers);
    rf_json_add_measure(object, "own_workers", loader->own_workers);
    rf_json_add_text(object, "reason", loader->reason[0] ? loader->reason : NULL);
    rf_json_add_text(object, "limit", loader->limit[0] ? loader->limit : NULL);
    rf_json_add_measure(object, "cpus_for_auto", cpus_for_auto);
    if (strcmp(loader->state, "left") == 0)
        RF_EVIDENCE(report, "The loader was left alone, as %s.", obstacle_of(loader->reason)->why);
    else if (strcmp(loader->state, "tuned") == 0)
        RF_EVIDENCE(report, "The script asks for %s worker%s, and tuning ended at %s.",
                    RF_NUMBER(loader->own_workers), loader->own_workers == 1 ? "" : "s",
                    loader->workers == loader->own_workers ? "that count"
                                                           : RF_NUMBER(loader->workers));
    else if (loader->workers != loader->own_workers)
        RF_EVIDENCE(report, "The loader's workers were set from the script's %s to %s.",
                    RF_NUMBER(loader->own_workers), RF_NUMBER(loader->workers));
}

void rf_tell_what_auto_takes(const struct rf_need *need, json_object *report)
{
    RF_MORE_ADVICE(report, "Next time, --dp-workers=auto takes %.0f CPU%s for each rank's loader.",
                   need->cpus, need->cpus == 1 ? "" : "s");
}

/* A job without --dp-workers sets its own loader and its own CPUs. */
static void advise_without_plan(const struct rf_facts *facts, double workers, json_object *report)
{
    double own = fmax(ceil(facts->mean.workers > 0 ? facts->mean.own_cpus : 0), 1);

    if (facts->job.cpus_per_gpu >= workers + own && workers > facts->metrics.observed_workers)
        RF_ADVICE(report, "Give the DataLoader num_workers=%.0f. The job has the CPUs for them.",
                  workers);
    else if (workers > 0)
        RF_ADVICE(report, "Give the DataLoader num_workers=%.0f, and each GPU %.0f CPUs.", workers,
                  workers + own);
    else
        RF_ADVICE(report, "Ask for %.0f CPUs for each GPU, and the job starts sooner.",
                  ceil(facts->mean.used_cpus) + 1);
}

/* A loader that waits for a CPU all the same is kept off those that it has. */
static bool was_kept_off_cpus(const struct rf_facts *facts, const struct rf_need *need)
{
    double planned = facts->metrics.planned_workers;
    double cpus = isnan(planned) ? facts->job.cpus_per_gpu : planned;

    return need->trouble == RF_LACKS_CPUS && !(facts->job.shortfall > 0) && !need->lacks_rank_cpu &&
           ((cpus >= 2 && facts->mean.used_cpus <= cpus / 2) || need->workers <= planned);
}

static void advise_of_left_loader(const char *fix, double workers, json_object *report)
{
    RF_MORE_ADVICE(report, "The loader keeps its count, so set num_workers=%.0f in the script%s%s.",
                   workers, fix ? ", or submit with " : "", fix ? fix : "");
    if (rf_span_is(rf_span_of(fix), FORCE))
        rf_json_append_text(report, "suggested_options", FORCE);
}

static void advise_of_count(const struct rf_facts *facts, const struct rf_need *need,
                            bool is_the_cure, json_object *report)
{
    const struct rf_loader_record *loader = &facts->metrics.loader;
    double present = rf_present_workers(facts);

    /* Only `auto` gives a loader more workers than CPUs. */
    if (strcmp(loader->state, "tuned") == 0 ||
        (need->cpus < need->workers &&
         (need->trouble == RF_NO_TROUBLE ||
          (need->trouble == RF_SLEEPS && strcmp(loader->reason, "depends_on_count") != 0)))) {
        rf_tell_what_auto_takes(need, report);
        rf_json_append_text(report, "suggested_options", "--dp-workers=auto");
        return;
    }
    if (need->workers != present && !isnan(facts->metrics.planned_workers))
        rf_json_append_text(report, "suggested_options", "--dp-workers=%.0f", need->workers);
    if (need->workers != present && !is_the_cure)
        RF_MORE_ADVICE(report, "Apart from that, a rank needs %s%.0f worker%s.",
                       need->workers < present ? "only " : "", need->workers,
                       need->workers == 1 ? "" : "s");
    else if (need->workers > present && need->trouble == RF_LACKS_CPUS)
        RF_MORE_ADVICE(report, "Ask for more workers, as each brings a CPU.");
    else if (is_the_cure && need->trouble == RF_LACKS_WORKERS)
        RF_MORE_ADVICE(report, "Give each rank more workers.");
    if (need->cpus < need->workers)
        RF_MORE_ADVICE(report,
                       "A number brings a CPU for each worker; --dp-workers=auto takes only the "
                       "%.0f that the loader can use.",
                       need->cpus);
}

void rf_advise_of_need(const struct rf_facts *facts, const struct rf_need *need, bool is_the_cure,
                       json_object *report)
{
    const struct rf_loader_record *loader = &facts->metrics.loader;
    bool has_plan = !isnan(facts->metrics.planned_workers), was_left = rf_loader_was_left(loader);

    if (need->trouble == RF_RESTARTS) {
        RF_MORE_ADVICE(report,
                       "Keep one DataLoader with persistent_workers=True, or make the epochs "
                       "longer. More workers would start no sooner.");
        return;
    }
    if (loader->limit[0])
        RF_MORE_ADVICE(report, "The tuner stopped at %s, as %s.", RF_NUMBER(loader->workers),
                       obstacle_of(loader->limit)->why);
    else if (is_the_cure && need->trouble == RF_SLEEPS)
        RF_MORE_ADVICE(
            report, "More workers help too, as they wait side by side%s.",
            was_left ? "" : ", and --dp-workers=auto adds them to a DataLoader without more CPUs");
    advise_of_count(facts, need, is_the_cure, report);
    if (was_left && need->lacks_workers)
        advise_of_left_loader(obstacle_of(loader->reason)->fix, need->workers, report);
    if (has_plan && need->lacks_rank_cpu)
        rf_advise_of_rank_cpu("Each rank spins while it waits for its GPU, and so takes a CPU from "
                              "its workers.",
                              report);
    if (is_the_cure && !has_plan && need->trouble != RF_SLEEPS)
        advise_without_plan(facts, need->workers, report);
    if (is_the_cure && was_kept_off_cpus(facts, need))
        RF_ADVICE(report, "The ranks left some of their CPUs unused. Something pins their threads, "
                          "as OMP_PROC_BIND does, or other work takes those CPUs.");
}

void rf_warn_of_workers(const struct rf_facts *facts, const struct rf_need *need,
                        json_object *report)
{
    const struct rf_metrics *metrics = &facts->metrics;
    double observed = metrics->observed_workers, planned = metrics->planned_workers;
    bool lacks_cpus = rf_loader_trouble_of(facts) == RF_LACKS_CPUS;

    /* More than planned do no harm while they get CPUs, and are usual beside a validation. */
    if ((observed < planned || (observed > planned && lacks_cpus)) && !metrics->loader.state[0] &&
        facts->mean.seconds >= SECONDS_TO_COUNT_WORKERS && !rf_has_no_loader(facts))
        rf_json_append_text(report, "warnings",
                            "%s worker%s seen in a rank, for %s planned. A stated --dp-workers "
                            "sets a DataLoader's count, unless --dp-loader=keep; any other loader "
                            "must read RANKFIT_WORKERS.",
                            RF_NUMBER(observed), observed == 1 ? " was" : "s were",
                            RF_NUMBER(planned));
    if (facts->job.shortfall > 0 && (lacks_cpus || need->cpus > planned))
        rf_json_append_text(
            report, "warnings",
            "The job was %s CPUs short of its plan, as the node or the site gives no more. "
            "Make the loader cheaper, or use another partition.",
            RF_NUMBER(facts->job.shortfall));
}
