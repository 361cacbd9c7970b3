#include "lib/search/collect.h"

#include <stdlib.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/files.h"
#include "lib/search/folder.h"
#include "lib/search/gpu_health.h"
#include "lib/search/readings.h"

enum {
    SHOWN_LINES = 12,
    SHOWN_BYTES = 4096,
    /* A candidate that pauses more often in one rung, unasked, gets nowhere. */
    MOST_PAUSES = 100,
    /* The third is for a candidate whose second crash was on a GPU that has not worked yet. */
    MOST_CRASHES = 3
};

static void forget(char **text)
{
    free(*text);
    *text = NULL;
}

static void show_end_of_log(const struct rf_search *search, const struct rf_attempt *attempt)
{
    struct rf_path path = rf_log_path(search, attempt);
    char *tail = rf_file_tail(path.text, SHOWN_BYTES);
    struct rf_span rest = rf_span_of(tail), line, lines[SHOWN_LINES];
    size_t count = 0;

    while (rf_span_next(&rest, "\r\n", &line))
        if (rf_span_trim(line).length)
            lines[count++ % SHOWN_LINES] = line;
    rf_search_log(search, "  the end of %s:", path.text);
    for (size_t i = count > SHOWN_LINES ? count - SHOWN_LINES : 0; i < count; i++)
        rf_search_log(search, "  | %.*s", (int)lines[i % SHOWN_LINES].length,
                      lines[i % SHOWN_LINES].at);
    free(tail);
}

static void drop(const struct rf_search *search, struct rf_attempt *attempt, enum rf_fault fault,
                 const char *reason)
{
    attempt->status = RF_ATTEMPT_FAILED;
    attempt->fault = fault;
    attempt->reason = rf_format("%s", reason);
    rf_search_log(search, "%s: rung %u failed: %s", rf_candidate_of(search, attempt)->label,
                  attempt->rung + 1, reason);
    show_end_of_log(search, attempt);
}

static void tell_of_retry(const struct rf_search *search, const struct rf_attempt *attempt,
                          const char *how, const struct rf_outcome *outcome)
{
    rf_search_log(search, "%s: rung %u will be tried again%s: %s",
                  rf_candidate_of(search, attempt)->label, attempt->rung + 1, how,
                  outcome->reason.text);
}

static void collect_crash(struct rf_search *search, struct rf_attempt *attempt,
                          const struct rf_outcome *outcome)
{
    const char *gpu = outcome->gpus.text;
    bool is_telling = !gpu[0] || rf_health_note_crash(search, gpu);
    bool has_moved = !rf_span_is(rf_span_of(attempt->crash_gpus), gpu);

    if (gpu[0] && has_moved)
        attempt->crash_gpus = rf_join(attempt->crash_gpus, ",", gpu);
    attempt->crashes++;
    if (attempt->crashes <=
        rf_min(search->definition->retries, is_telling ? 1 : MOST_CRASHES - 1)) {
        tell_of_retry(search, attempt, gpu[0] ? rf_message_of(", off GPU %s", gpu).text : "",
                      outcome);
    } else if (is_telling || has_moved || search->capacity.gpus == 1) {
        rf_health_acquit(search, attempt->crash_gpus);
        drop(search, attempt, RF_FAULT_CRASH, outcome->reason.text);
    } else {
        drop(search, attempt, RF_FAULT_NOT_OWN,
             rf_message_of("%s, each time on GPU %s", outcome->reason.text, gpu).text);
    }
}

/* A shared GPU that is full says nothing against the candidate, nor against the GPU. */
static void collect_crowding(const struct rf_search *search, struct rf_attempt *attempt)
{
    static const struct rf_outcome crowded = {
        .reason = {"the memory of its shared GPU ran out; if that happens often, "
                   "lower resources.candidates_per_gpu"}};

    attempt->crashes++;
    if (search->definition->retries)
        tell_of_retry(search, attempt, ", with a GPU to itself", &crowded);
    else
        drop(search, attempt, RF_FAULT_NOT_OWN, crowded.reason.text);
}

static void collect_failure(struct rf_search *search, struct rf_attempt *attempt,
                            const struct rf_outcome *outcome)
{
    /* One candidate may lack the metric by a fault of its own, so it stops the search only once. */
    bool may_be_mistyped = outcome->fault == RF_FAULT_NO_METRIC && !search->is_check &&
                           attempt->fault != RF_FAULT_NO_METRIC &&
                           !rf_search_count(search, RF_ATTEMPT_DONE) && !rf_readings_exist(search);
    bool is_crash = outcome->fault == RF_FAULT_CRASH || outcome->fault == RF_FAULT_GPU_MEMORY;
    bool had_neighbours = search->definition->per_gpu > 1 && !attempt->crashes &&
                          !attempt->alone_size && !search->is_check;

    if (outcome->fault == RF_FAULT_GPU_MEMORY && had_neighbours) {
        collect_crowding(search, attempt);
    } else if (is_crash && !search->is_check) {
        collect_crash(search, attempt, outcome);
    } else if (outcome->fault == RF_FAULT_MEMORY && !search->is_check && !attempt->alone_size &&
               search->definition->retries) {
        attempt->alone_size = attempt->world_size;
        tell_of_retry(search, attempt, ", alone", outcome);
    } else {
        drop(search, attempt, outcome->fault, outcome->reason.text);
    }
    if (may_be_mistyped)
        rf_search_interrupt(search,
                            rf_message_of("%s; mend objective.%s", outcome->reason.text,
                                          search->definition->pattern
                                              ? "pattern, or give rungs at which the script prints"
                                              : "metric, and what has been trained will count")
                                .text);
}

/* Returns the attempt that the outcome is of, or NULL if the readings are all there is to it. */
static struct rf_attempt *collect_readings(struct rf_search *search, struct rf_attempt *first,
                                           const struct rf_outcome *outcome)
{
    struct rf_attempt *last = rf_readings_apply(search, first);

    if (last->status != RF_ATTEMPT_DONE && outcome->ending != RF_ENDED_DONE)
        return last;
    rf_health_note_success(search, outcome->gpus.text, first->crash_gpus);
    if (last->status == RF_ATTEMPT_DONE && outcome->reason.text[0] &&
        last->rung + 1 == search->definition->algorithm.rung_count) {
        last->reason = rf_join(
            last->reason, "; ",
            rf_message_of("it may not have saved, as after its last rung %s", outcome->reason.text)
                .text);
        rf_search_log(search, "%s: its result counts, but %s", rf_candidate_of(search, last)->label,
                      last->reason);
    }
    return NULL;
}

void rf_search_collect(struct rf_search *search, struct rf_attempt *attempt,
                       const struct rf_outcome *outcome)
{
    const char *name = rf_candidate_of(search, attempt)->label;

    attempt->status = RF_ATTEMPT_WAITING;
    attempt->job_id = 0;
    forget(&attempt->reason);
    if (search->definition->pattern && !(attempt = collect_readings(search, attempt, outcome)))
        return;
    if (outcome->ending == RF_ENDED_DONE || outcome->ending == RF_ENDED_PAUSED) {
        rf_health_note_success(search, outcome->gpus.text, attempt->crash_gpus);
        forget(&attempt->crash_gpus);
        attempt->crashes = attempt->fault = 0;
    }
    if (outcome->ending == RF_ENDED_DONE) {
        attempt->status = RF_ATTEMPT_DONE;
        attempt->metric = outcome->metric;
        attempt->seconds = outcome->seconds;
        attempt->cold_seconds = outcome->cold_seconds;
        rf_search_log(search, "%s: rung %u done in %.1f s, %.100s %.6g", name, attempt->rung + 1,
                      outcome->seconds, search->definition->metric, outcome->metric);
    } else if (outcome->ending == RF_ENDED_FAILED) {
        collect_failure(search, attempt, outcome);
    } else if (outcome->ending == RF_ENDED_PAUSED) {
        attempt->paused_try = attempt->tries;
        attempt->pauses += !outcome->was_signalled;
        if (attempt->pauses > MOST_PAUSES)
            drop(
                search, attempt, RF_FAULT_CRASH,
                rf_message_of("it paused over %d times without ending the rung", MOST_PAUSES).text);
        else
            rf_search_log(search, "%s: rung %u paused", name, attempt->rung + 1);
    } else if (outcome->ending == RF_ENDED_BLOCKED) {
        rf_search_interrupt(search, outcome->reason.text);
    } else if (outcome->ending == RF_ENDED_STOPPED || search->status != RF_SEARCH_RUNNING) {
        rf_search_log(search, "%s: rung %u stopped", name, attempt->rung + 1);
    } else if (++attempt->losses > search->definition->retries) {
        drop(search, attempt, RF_FAULT_NOT_OWN,
             rf_message_of("%s, after %u retries", outcome->reason.text, attempt->losses - 1).text);
    } else {
        tell_of_retry(search, attempt, "", outcome);
    }
}

void rf_search_interrupt(struct rf_search *search, const char *why)
{
    if (search->status != RF_SEARCH_RUNNING)
        return;
    search->status = RF_SEARCH_INTERRUPTED;
    rf_search_log(search, "stopping: %s", why);
}

void rf_attempt_retry(struct rf_search *search, struct rf_attempt *attempt)
{
    struct rf_outcome outcome;

    if (attempt->fault == RF_FAULT_NO_METRIC && rf_outcome_load(search, attempt, &outcome)) {
        rf_outcome_judge(search, attempt, &outcome);
        if (outcome.ending == RF_ENDED_DONE) {
            rf_search_collect(search, attempt, &outcome);
            return;
        }
    }
    if (!attempt->is_displaced)
        rf_search_log(search, "%s: rung %u had failed, and is tried again",
                      rf_candidate_of(search, attempt)->label, attempt->rung + 1);
    attempt->status = RF_ATTEMPT_WAITING;
    attempt->losses = attempt->pauses = attempt->crashes = attempt->alone_size = 0;
    forget(&attempt->reason);
    forget(&attempt->crash_gpus);
}
