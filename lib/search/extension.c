#include "lib/search/extension.h"

#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/search/folder.h"
#include "lib/search/order.h"
#include "lib/search/results.h"

/* The first so many candidates and rungs are the same in both files. */
struct common {
    uint32_t candidates, rungs;
};

bool rf_attempt_has_work(const struct rf_attempt *attempt)
{
    return attempt->paused_try || attempt->status == RF_ATTEMPT_DONE ||
           attempt->status == RF_ATTEMPT_RUNNING;
}

static struct common common_part(const struct rf_definition *old, const struct rf_definition *new)
{
    struct common common = {0};

    while (common.candidates < rf_min(old->candidate_count, new->candidate_count) &&
           rf_candidate_is_same(&old->candidates[common.candidates],
                                &new->candidates[common.candidates]))
        common.candidates++;
    while (common.rungs < rf_min(old->algorithm.rung_count, new->algorithm.rung_count) &&
           old->algorithm.targets[common.rungs] == new->algorithm.targets[common.rungs])
        common.rungs++;
    return common;
}

static bool keeps_work(const struct rf_search *search, struct common common,
                       struct rf_message *error)
{
    const struct rf_definition *old = search->definition;

    RF_FOR_EACH_ATTEMPT (attempt, search) {
        bool lacks_rung = attempt->rung >= common.rungs;

        if (rf_attempt_has_work(attempt) && (lacks_rung || attempt->candidate >= common.candidates))
            return RF_FAIL(
                error,
                "the search file has changed in %s since the search in %s began; keep %s as it was "
                "(state.yaml there is the old file) and only add %s, or start anew with "
                "--output-dir",
                lacks_rung ? "the algorithm" : "the candidates", search->folder,
                lacks_rung ? rf_message_of("rung %u", common.rungs + 1).text
                           : old->candidates[common.candidates].label,
                lacks_rung ? "higher rungs" : "candidates");
    }
    return true;
}

/* Without its checkpoint a candidate trains from the start, and so with one final target. That is
 * unfair in a rung whose others may have had two. */
static bool has_checkpoints(const struct rf_search *search, const struct rf_definition *new,
                            bool has_new_candidates, struct rf_message *error)
{
    const struct rf_definition *old = search->definition;
    struct rf_standing *rows = rf_standings(search, false);
    uint32_t last = old->algorithm.rung_count - 1, finalists = 0, places;
    bool sound = true;

    for (uint32_t i = 0; i < old->candidate_count; i++)
        finalists += rows[i].done && rows[i].done->rung == last &&
                     !rf_candidate_of(search, rows[i].done)->is_fixed;
    places =
        has_new_candidates ? UINT32_MAX : rf_promoted_count(&new->algorithm.promotion, finalists);
    for (uint32_t i = 0; sound && places && i < old->candidate_count; i++) {
        const struct rf_attempt *done = rows[i].done;

        if (!done || rf_candidate_of(search, done)->is_fixed)
            continue;
        places--;
        while (done->rung < last && done[1].status == RF_ATTEMPT_DONE) /* It was displaced. */
            done++;
        if (done->rung + 1 < new->algorithm.rung_count &&
            rf_final_of(new, done->rung + 1) != rf_final_of(new, 0) &&
            access(rf_try_path(search, done, RF_CHECKPOINT).text, F_OK) != 0 &&
            !rf_follows_final(search, done))
            sound = RF_FAIL(
                error,
                "%s may go on after rung %u, but its checkpoint is pruned, and trained anew for "
                "another "
                "final target it would not compare with the others; start anew with --output-dir",
                rf_candidate_of(search, done)->label, done->rung + 1);
    }
    free(rows);
    return sound;
}

static void tell(const struct rf_search *search, const struct rf_definition *new,
                 struct common common)
{
    uint32_t rungs = new->algorithm.rung_count, first = rf_final_of(new, 0),
             last = rf_final_of(new, rungs - 1);
    bool follows = false;

    rf_search_log(search,
                  "the search file has changed, and has %u new candidate%s and %u new rung%s",
                  new->candidate_count - common.candidates,
                  rf_plural(new->candidate_count - common.candidates), rungs - common.rungs,
                  rf_plural(rungs - common.rungs));
    if (first == last || !new->algorithm.resumes)
        return;
    RF_FOR_EACH_ATTEMPT (attempt, search)
        if (attempt->status == RF_ATTEMPT_DONE && !follows)
            follows = rf_follows_final(search, attempt);
    rf_search_log(search, "the final target changes from %u to %u in the new rungs; %s", first,
                  last,
                  follows ? "a candidate whose schedule goes by it trains there from the start"
                          : "the candidates go on from their checkpoints, so a schedule that is "
                            "sized by RANKFIT_FINAL has run out");
}

/* Forgets what the new file lacks, on disk too, so that the state suits both files after a crash.
 */
static bool cut(struct rf_search *search, struct common common, struct rf_message *error)
{
    RF_FOR_EACH_ATTEMPT (attempt, search)
        if (attempt->candidate >= common.candidates || attempt->rung >= common.rungs)
            attempt->status = RF_ATTEMPT_ABSENT;
    search->rung = rf_min(search->rung, rf_max(common.rungs, 1) - 1);
    return rf_search_save(search, error);
}

bool rf_search_extend(struct rf_search *search, struct rf_definition *definition,
                      struct rf_message *error)
{
    const struct rf_definition *old = search->definition;
    struct common common;
    bool has_new_candidates, has_changed;

    rf_order_follow(definition, old);
    common = common_part(old, definition);
    has_new_candidates = common.candidates < definition->candidate_count;
    has_changed =
        has_new_candidates || common.candidates < old->candidate_count ||
        common.rungs < rf_max(old->algorithm.rung_count, definition->algorithm.rung_count);
    if (!keeps_work(search, common, error))
        return false;
    RF_FOR_EACH_ATTEMPT (attempt, search)
        if (rf_attempt_has_work(attempt) || attempt->fault == RF_FAULT_NO_METRIC)
            definition->finals[attempt->rung] = rf_final_of(old, attempt->rung);
    if (has_changed && rf_search_count(search, RF_ATTEMPT_RUNNING))
        return RF_FAIL(error,
                       "jobs of the search in %s are still queued; let them end, or cancel them, "
                       "before it is extended",
                       search->folder);
    if (has_changed && ((definition->algorithm.resumes &&
                         !has_checkpoints(search, definition, has_new_candidates, error)) ||
                        !cut(search, common, error)))
        return false;
    if (has_changed)
        tell(search, definition, common);
    rf_search_redefine(search, definition);
    return true;
}
