#include "lib/search/halving.h"

#include <stdlib.h>

#include "lib/base/allocate.h"
#include "lib/base/files.h"
#include "lib/search/folder.h"
#include "lib/search/scheduling.h"

enum {
    SHOWN_LINES = 12,
    SHOWN_BYTES = 4096,
    /* A candidate that pauses more often in one rung, unasked, gets nowhere. */
    MOST_PAUSES = 100
};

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

static void drop(const struct rf_search *search, struct rf_attempt *attempt, char *reason)
{
    attempt->status = RF_ATTEMPT_FAILED;
    free(attempt->reason);
    attempt->reason = reason;
    rf_search_log(search, "%.100s: rung %u failed: %s", rf_candidate_of(search, attempt)->name,
                  attempt->rung + 1, reason);
    show_end_of_log(search, attempt);
}

void rf_search_collect(struct rf_search *search, struct rf_attempt *attempt,
                       const struct rf_outcome *outcome)
{
    const char *name = rf_candidate_of(search, attempt)->name;
    bool goes_on = search->status == RF_SEARCH_RUNNING;

    attempt->status = RF_ATTEMPT_WAITING;
    attempt->job_id = 0;
    if (outcome->ending == RF_ENDED_DONE) {
        attempt->status = RF_ATTEMPT_DONE;
        attempt->metric = outcome->metric;
        attempt->seconds = outcome->seconds;
        rf_search_log(search, "%.100s: rung %u done in %.1f s, %.100s %.6g", name,
                      attempt->rung + 1, outcome->seconds, search->definition->metric,
                      outcome->metric);
    } else if (outcome->ending == RF_ENDED_FAILED) {
        drop(search, attempt, rf_format("%s", outcome->reason.text));
    } else if (outcome->ending == RF_ENDED_PAUSED) {
        attempt->paused_try = attempt->tries;
        attempt->pauses += !outcome->was_signalled;
        if (attempt->pauses > MOST_PAUSES)
            drop(search, attempt,
                 rf_format("it paused over %d times without ending the rung", MOST_PAUSES));
        else
            rf_search_log(search, "%.100s: rung %u paused", name, attempt->rung + 1);
    } else if (outcome->ending == RF_ENDED_BLOCKED) {
        rf_search_interrupt(search, outcome->reason.text);
    } else if (outcome->ending == RF_ENDED_STOPPED || !goes_on) {
        rf_search_log(search, "%.100s: rung %u stopped", name, attempt->rung + 1);
    } else if (++attempt->losses > search->definition->retries) {
        drop(search, attempt,
             rf_format("%s, after %u retries", outcome->reason.text, attempt->losses - 1));
    } else {
        rf_search_log(search, "%.100s: rung %u will be tried again: %s", name, attempt->rung + 1,
                      outcome->reason.text);
    }
}

void rf_search_interrupt(struct rf_search *search, const char *why)
{
    if (search->status != RF_SEARCH_RUNNING)
        return;
    search->status = RF_SEARCH_INTERRUPTED;
    rf_search_log(search, "stopping: %s", why);
}

/* Returns the scores with the best first, for the caller to free. */
static struct rf_score *rank_rung(const struct rf_search *search, uint32_t rung,
                                  bool with_baselines, uint32_t *count)
{
    const struct rf_definition *definition = search->definition;
    struct rf_score *scores = rf_allocate(definition->candidate_count, sizeof(*scores));

    *count = 0;
    for (uint32_t i = 0; i < definition->candidate_count; i++)
        if (rf_attempt_of(search, i, rung)->status == RF_ATTEMPT_DONE &&
            (with_baselines || !definition->candidates[i].is_fixed))
            scores[(*count)++] = (struct rf_score){i, rf_attempt_of(search, i, rung)->metric};
    rf_scores_sort(scores, *count, definition->maximise);
    return scores;
}

uint32_t rf_search_winner(const struct rf_search *search)
{
    uint32_t count;
    struct rf_score *scores =
        rank_rung(search, search->definition->algorithm.rung_count - 1, true, &count);
    uint32_t winner = count && rf_search_has_ended(search) && search->status != RF_SEARCH_FAILED
                          ? scores[0].candidate
                          : RF_NO_WINNER;

    free(scores);
    return winner;
}

/* Counts the contestants whose attempt at the current rung has that status. */
static uint32_t count_contestants(const struct rf_search *search, enum rf_attempt_status status)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < search->definition->candidate_count; i++)
        count += !search->definition->candidates[i].is_fixed &&
                 rf_attempt_of(search, i, search->rung)->status == status;
    return count;
}

static void promote_contestants(struct rf_search *search)
{
    uint32_t eligible;
    struct rf_score *scores = rank_rung(search, search->rung, false, &eligible);
    uint32_t promoted = rf_promoted_count(&search->definition->algorithm.promotion, eligible);

    search->rung++;
    for (uint32_t i = 0; i < promoted; i++)
        rf_attempt_of(search, scores[i].candidate, search->rung)->status = RF_ATTEMPT_WAITING;
    if (eligible)
        rf_search_log(search, "rung %u is over: %u of %u go on, led by %.100s", search->rung,
                      promoted, eligible, search->definition->candidates[scores[0].candidate].name);
    free(scores);
}

/* A baseline follows at its own pace, and never runs ahead. */
static bool move_baselines(struct rf_search *search)
{
    bool moved = false;

    RF_FOR_EACH_ATTEMPT (attempt, search) {
        if (attempt->status == RF_ATTEMPT_DONE && attempt->rung < search->rung &&
            rf_candidate_of(search, attempt)->is_fixed && attempt[1].status == RF_ATTEMPT_ABSENT) {
            attempt[1].status = RF_ATTEMPT_WAITING;
            moved = true;
        }
    }
    return moved;
}

/* They would win for want of anyone to compare them with. */
static bool only_baselines_are_left(const struct rf_search *search)
{
    return rf_contestant_count(search->definition) && !count_contestants(search, RF_ATTEMPT_DONE);
}

bool rf_search_promote(struct rf_search *search)
{
    bool changed = false;

    if (rf_search_has_ended(search))
        return false;
    for (; search->rung + 1 < search->definition->algorithm.rung_count &&
           !count_contestants(search, RF_ATTEMPT_WAITING) &&
           !count_contestants(search, RF_ATTEMPT_RUNNING);
         changed = true)
        promote_contestants(search);
    changed |= move_baselines(search);
    if (rf_search_count(search, RF_ATTEMPT_WAITING) || rf_search_count(search, RF_ATTEMPT_RUNNING))
        return changed;
    search->status =
        rf_search_count(search, RF_ATTEMPT_FAILED) ? RF_SEARCH_PARTIAL : RF_SEARCH_COMPLETE;
    if (rf_search_winner(search) == RF_NO_WINNER || only_baselines_are_left(search))
        search->status = RF_SEARCH_FAILED;
    rf_search_log(search, "the search has ended: %s", rf_search_statuses[search->status]);
    return true;
}

void rf_search_retry(struct rf_search *search)
{
    search->rung = 0;
    RF_FOR_EACH_ATTEMPT (attempt, search)
        if (attempt->status != RF_ATTEMPT_ABSENT && !rf_candidate_of(search, attempt)->is_fixed &&
            attempt->rung > search->rung)
            search->rung = attempt->rung;
    RF_FOR_EACH_ATTEMPT (attempt, search) {
        if (attempt->status == RF_ATTEMPT_FAILED &&
            (attempt->rung == search->rung || rf_candidate_of(search, attempt)->is_fixed)) {
            attempt->status = RF_ATTEMPT_WAITING;
            attempt->losses = attempt->pauses = 0;
            free(attempt->reason);
            attempt->reason = NULL;
        }
    }
    search->status = RF_SEARCH_RUNNING;
    rf_search_log(search, "the search had failed, so rung %u is tried again", search->rung + 1);
}

static bool has_lost(const struct rf_search *search, uint32_t candidate, uint32_t winner)
{
    const struct rf_attempt *current = rf_attempt_of(search, candidate, search->rung);

    if (search->definition->candidates[candidate].is_fixed)
        return false;
    /* A failure in the current rung may yet be tried again, from its last checkpoint. */
    return rf_search_has_ended(search) ? candidate != winner : current->status == RF_ATTEMPT_ABSENT;
}

void rf_search_prune(const struct rf_search *search)
{
    uint32_t winner = rf_search_winner(search);
    bool has_contestants =
        count_contestants(search, RF_ATTEMPT_ABSENT) < rf_contestant_count(search->definition);

    if (search->status == RF_SEARCH_FAILED || (!has_contestants && winner == RF_NO_WINNER))
        return;
    RF_FOR_EACH_ATTEMPT (attempt, search) {
        for (uint32_t number = 1;
             number <= attempt->tries && has_lost(search, attempt->candidate, winner); number++) {
            struct rf_path path = rf_checkpoint_path(search, attempt, number);

            if (!rf_tree_remove(path.text))
                rf_search_log(search, "cannot remove %s", path.text);
        }
    }
}
