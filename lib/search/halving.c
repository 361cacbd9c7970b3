#include "lib/search/halving.h"

#include <stdlib.h>

#include "lib/base/allocate.h"
#include "lib/base/files.h"
#include "lib/search/folder.h"
#include "lib/search/gpu_health.h"
#include "lib/search/scheduling.h"

static bool counts_as(const struct rf_attempt *attempt, enum rf_attempt_status status)
{
    return attempt->status == status && !attempt->is_displaced;
}

/* Returns the scores with the best first, for the caller to free. */
static struct rf_score *rank_rung(const struct rf_search *search, uint32_t rung,
                                  bool with_baselines, uint32_t *count)
{
    const struct rf_definition *definition = search->definition;
    struct rf_score *scores = rf_allocate(definition->candidate_count, sizeof(*scores));

    *count = 0;
    for (uint32_t i = 0; i < definition->candidate_count; i++)
        if (counts_as(rf_attempt_of(search, i, rung), RF_ATTEMPT_DONE) &&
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
                 counts_as(rf_attempt_of(search, i, search->rung), status);
    return count;
}

/* Promotes from that rung by the results so far, and returns whether that changes anything. */
static bool promote_contestants(struct rf_search *search, uint32_t rung, bool is_news)
{
    const struct rf_definition *definition = search->definition;
    uint32_t eligible;
    bool changed = false;
    struct rf_score *scores = rank_rung(search, rung, false, &eligible);
    uint32_t promoted = rf_promoted_count(&definition->algorithm.promotion, eligible);
    bool *goes_on = rf_allocate(definition->candidate_count, sizeof(*goes_on));

    for (uint32_t i = 0; i < promoted; i++)
        goes_on[scores[i].candidate] = true;
    for (uint32_t i = 0; i < definition->candidate_count; i++) {
        struct rf_attempt *next = rf_attempt_of(search, i, rung + 1);

        if (definition->candidates[i].is_fixed)
            continue;
        changed |= goes_on[i] != rf_attempt_counts(next);
        if (!next->tries)
            next->status = goes_on[i] ? RF_ATTEMPT_WAITING : RF_ATTEMPT_ABSENT;
        next->is_displaced = next->tries && !goes_on[i];
    }
    /* A search that is taken up goes through its old rungs again, and says nothing of those. */
    if (rung < search->rung && promoted &&
        (changed || (is_news && definition->algorithm.is_asynchronous)))
        rf_search_log(search, "rung %u is over: %u of %u go on, led by %s", rung + 1, promoted,
                      eligible, definition->candidates[scores[0].candidate].label);
    free(goes_on);
    free(scores);
    return changed;
}

/* A baseline follows at its own pace, up to the `highest` rung that a contestant can be in. */
static bool move_baselines(struct rf_search *search, uint32_t highest)
{
    bool moved = false;

    RF_FOR_EACH_ATTEMPT (attempt, search) {
        if (attempt->status == RF_ATTEMPT_DONE && attempt->rung < highest &&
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

static bool was_ahead_of(const struct rf_search *search, const struct rf_attempt *attempt,
                         uint32_t rival)
{
    struct rf_score scores[] = {{attempt->candidate, attempt[-1].metric},
                                {rival, rf_attempt_of(search, rival, attempt->rung - 1)->metric}};

    rf_scores_sort(scores, 2, search->definition->maximise);
    return scores[0].candidate != rival;
}

const struct rf_attempt *rf_search_doubt(const struct rf_search *search)
{
    uint32_t winner = rf_search_winner(search);

    /* A training that diverges has had its chance, however well it stood before. */
    RF_FOR_EACH_ATTEMPT (attempt, search)
        if (winner != RF_NO_WINNER && counts_as(attempt, RF_ATTEMPT_FAILED) &&
            (attempt->fault == RF_FAULT_NOT_OWN ||
             (attempt->fault != RF_FAULT_DIVERGED && attempt->rung &&
              was_ahead_of(search, attempt, winner))))
            return attempt;
    return NULL;
}

static bool has_work_left(const struct rf_search *search)
{
    RF_FOR_EACH_ATTEMPT (attempt, search)
        if (rf_attempt_is_due(attempt) || attempt->status == RF_ATTEMPT_RUNNING)
            return true;
    return false;
}

static void conclude(struct rf_search *search)
{
    search->status = RF_SEARCH_COMPLETE;
    RF_FOR_EACH_ATTEMPT (attempt, search)
        if (counts_as(attempt, RF_ATTEMPT_FAILED))
            search->status = RF_SEARCH_PARTIAL;
    if (rf_search_winner(search) == RF_NO_WINNER || only_baselines_are_left(search))
        search->status = RF_SEARCH_FAILED;
    else if (rf_search_doubt(search))
        search->status = RF_SEARCH_DOUBTFUL;
}

/* Scripts that print their metric get their verdicts as they run. Only those of a rung that was the
 * last until the search was extended have had none, and then nobody is in the next. The
 * verdicts of a try that still runs are not in the state yet. */
static void follow_verdicts(struct rf_search *search)
{
    uint32_t rungs = search->definition->algorithm.rung_count, first_open = rungs - 1;

    for (uint32_t rung = rungs - 1; rung-- > 0;) {
        bool has_verdicts = false;

        search->rung = rung;
        for (uint32_t i = 0; i < search->definition->candidate_count; i++)
            has_verdicts |= !search->definition->candidates[i].is_fixed &&
                            rf_attempt_counts(rf_attempt_of(search, i, rung + 1));
        if (count_contestants(search, RF_ATTEMPT_WAITING) ||
            count_contestants(search, RF_ATTEMPT_RUNNING))
            first_open = rung;
        if (!has_verdicts && !rf_search_count(search, RF_ATTEMPT_RUNNING))
            promote_contestants(search, rung, false);
    }
    search->rung = first_open;
}

static bool decide_rungs(struct rf_search *search, bool is_news)
{
    const struct rf_algorithm *algorithm = &search->definition->algorithm;
    uint32_t first = search->rung, last = algorithm->rung_count - 1, highest;
    bool changed = false;

    if (search->definition->pattern) {
        follow_verdicts(search);
        return move_baselines(search, search->rung) || search->rung != first;
    }
    while (search->rung < last && !count_contestants(search, RF_ATTEMPT_WAITING) &&
           !count_contestants(search, RF_ATTEMPT_RUNNING))
        promote_contestants(search, search->rung++, is_news);
    for (highest = search->rung; algorithm->is_asynchronous && highest < last; highest++)
        changed |= promote_contestants(search, highest, is_news);
    return move_baselines(search, highest) || changed || search->rung != first;
}

bool rf_search_promote(struct rf_search *search)
{
    bool changed;

    if (rf_search_has_ended(search))
        return false;
    changed = decide_rungs(search, true);
    if (has_work_left(search))
        return changed;
    conclude(search);
    rf_search_log(search, "the search has ended: %s", rf_search_statuses[search->status]);
    return true;
}

void rf_search_reopen(struct rf_search *search, bool retries_all)
{
    rf_health_forgive(search);
    RF_FOR_EACH_ATTEMPT (attempt, search) {
        attempt->losses = 0; /* Or the ends of many jobs would add up to a failure. */
        if (attempt->status == RF_ATTEMPT_FAILED &&
            (retries_all || attempt->fault == RF_FAULT_NOT_OWN ||
             attempt->fault == RF_FAULT_NO_METRIC))
            rf_attempt_retry(search, attempt);
    }
    search->rung = 0;
    decide_rungs(search, false);
    if (has_work_left(search))
        search->status = RF_SEARCH_RUNNING;
    else if (rf_search_has_ended(search))
        conclude(search);
}

/* Until the search has ended, a candidate that failed may be tried again from its checkpoint. */
static bool has_lost(const struct rf_search *search, uint32_t candidate, uint32_t winner)
{
    if (search->definition->candidates[candidate].is_fixed)
        return false;
    if (rf_search_has_ended(search))
        return candidate != winner;
    for (uint32_t rung = 0; rung < search->definition->algorithm.rung_count; rung++) {
        const struct rf_attempt *attempt = rf_attempt_of(search, candidate, rung);

        if (attempt->status == RF_ATTEMPT_RUNNING ||
            (rf_attempt_counts(attempt) && attempt->status != RF_ATTEMPT_DONE))
            return false;
    }
    return !rf_attempt_counts(rf_attempt_of(search, candidate, search->rung));
}

void rf_search_prune(const struct rf_search *search)
{
    uint32_t winner = rf_search_winner(search);

    if (rf_search_is_unsuccessful(search))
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
