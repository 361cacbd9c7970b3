#include "lib/search/watch.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/launch/forwarder.h"
#include "lib/launch/recording.h"
#include "lib/launch/tap.h"
#include "lib/node/environment.h"
#include "lib/records/records.h"
#include "lib/search/folder.h"
#include "lib/search/readings.h"

enum {
    SHOWN_BYTES = 200,
    SILENT_VALIDATIONS = 3
};

static const char *label_of(const struct rf_watch *watch)
{
    return rf_candidate_of(watch->search, watch->attempt)->label;
}

static struct rf_message position_of(const struct rf_watch *watch)
{
    return rf_message_of("%s %.10g", watch->search->definition->counts_steps ? "step" : "epoch",
                         watch->unit);
}

static struct rf_message excerpt_of(const struct rf_line *line)
{
    struct rf_message text =
        rf_message_of("%.*s", (int)rf_min(line->length, SHOWN_BYTES), line->text);

    for (size_t i = 0; text.text[i]; i++)
        if (line->text[i] == '\t')
            text.text[i] = ' ';
    return text;
}

static void give_up(struct rf_watch *watch, enum rf_ending ending, enum rf_fault fault,
                    struct rf_message reason)
{
    watch->failure = (struct rf_outcome){ending, .reason = reason, .fault = fault};
    watch->wants_stop = true;
}

/* Takes the latest metric for the next rung. `note` says why, if it is not that of its target. */
static void reach_rung(struct rf_watch *watch, struct rf_message note)
{
    const struct rf_search *search = watch->search;
    const struct rf_definition *definition = search->definition;
    double now = rf_steady_seconds();
    struct rf_reading reading = {watch->metric, now - watch->rung_started, .note = note};
    struct rf_message error, verdict = {""};

    if (!isfinite(watch->metric)) {
        give_up(watch, RF_ENDED_FAILED, RF_FAULT_DIVERGED,
                rf_message_of("its %.100s is %g at %s, not a finite number", definition->metric,
                              watch->metric, position_of(watch).text));
        return;
    }
    if (!rf_reading_store(search, watch->attempt->candidate, watch->rung, &reading, &error)) {
        give_up(watch, RF_ENDED_BLOCKED, RF_FAULT_NOT_OWN, error);
        return;
    }
    watch->rung_started = now;
    if (++watch->rung < definition->algorithm.rung_count && reading.place) {
        watch->wants_stop = !reading.goes_on;
        rf_message_set(&verdict, "; place %u of %u so far, so it %s", reading.place, reading.count,
                       reading.goes_on ? "goes on" : "is stopped");
    }
    watch->wants_stop |= search->is_check && watch->rung == watch->end;
    watch->is_through = watch->wants_stop || watch->rung == watch->end;
    rf_search_log(search, "%s: rung %u done in %.1f s, %.100s %.6g%s%s%s", label_of(watch),
                  watch->rung, reading.seconds, definition->metric, watch->metric,
                  note.text[0] ? "; " : "", note.text, verdict.text);
}

static void overrun(struct rf_watch *watch)
{
    const struct rf_search *search = watch->search;

    watch->wants_stop = watch->rung < search->definition->algorithm.rung_count ||
                        (!rf_candidate_of(search, watch->attempt)->is_fixed &&
                         rf_reading_is_beaten(search, watch->attempt->candidate));
    if (watch->wants_stop || !watch->has_overrun)
        rf_search_log(search, "%s: at %s it is past its last rung, and %s", label_of(watch),
                      position_of(watch).text,
                      watch->wants_stop ? "is stopped, as it cannot win"
                                        : "runs on to its own end; {final} in the command can "
                                          "tell it where to end");
    watch->has_overrun = true;
}

static void take_match(struct rf_watch *watch)
{
    const uint32_t *targets = watch->search->definition->algorithm.targets;

    if (watch->is_through && watch->unit > targets[watch->end - 1])
        overrun(watch);
    while (!watch->is_through && !watch->wants_stop && watch->unit >= targets[watch->rung])
        reach_rung(watch, watch->unit > targets[watch->rung]
                              ? rf_message_of("it was read at %s", position_of(watch).text)
                              : (struct rf_message){""});
}

static bool are_alike(const char *one, const char *other)
{
    for (;; one++, other++) {
        one += strspn(one, "0123456789 .+-");
        other += strspn(other, "0123456789 .+-");
        if (*one != *other || !*one)
            return *one == *other;
    }
}

/* The end of a log is mostly one line with other numbers, so this keeps the latest of each kind. */
static void remember(struct rf_watch *watch, const struct rf_line *line)
{
    struct rf_message text = excerpt_of(line);
    uint32_t old = 0;

    while (old < watch->kind_count && !are_alike(watch->kinds[old].text, text.text))
        old++;
    if (old == RF_KINDS_OF_LINES)
        old = 0;
    watch->kind_count += old == watch->kind_count;
    memmove(&watch->kinds[old], &watch->kinds[old + 1],
            (watch->kind_count - old - 1) * sizeof(text));
    watch->kinds[watch->kind_count - 1] = text;
}

static void take_line(struct rf_watch *watch, struct rf_line *line)
{
    double metric, unit = watch->matches + 1;
    struct rf_message error;
    enum rf_match match;

    if (watch->is_deaf || watch->wants_stop || !line->length)
        return;
    match = rf_pattern_match(watch->pattern, line, &metric, &unit, &error);
    if (match == RF_MATCH) {
        watch->matches++;
        watch->metric = metric;
        watch->unit = unit;
        if (watch->search->is_check)
            rf_search_log(watch->search, "%s is %.6g in: %s", position_of(watch).text, metric,
                          excerpt_of(line).text);
        take_match(watch);
    } else if (match == RF_BAD_MATCH && !watch->is_through) {
        give_up(watch, RF_ENDED_FAILED, RF_FAULT_NO_METRIC, error);
    } else if (!watch->matches) {
        remember(watch, line);
        /* Only a line that comes after that finding shows that no match is stuck in a buffer. */
        if (watch->overdue.text[0] && !rf_readings_exist(watch->search))
            give_up(watch, RF_ENDED_FAILED, RF_FAULT_NO_METRIC, watch->overdue);
    }
}

static void take_text(void *context, int stream, struct rf_span text)
{
    struct rf_watch *watch = context;
    struct rf_line *line = &watch->lines[stream == STDERR_FILENO];

    while (rf_line_take(line, &text))
        take_line(watch, line);
}

void rf_watch_begin(struct rf_watch *watch, const struct rf_search *search,
                    const struct rf_attempt *attempt, struct rf_world *world)
{
    const struct rf_definition *definition = search->definition;
    uint32_t rungs = definition->algorithm.rung_count, first = attempt->rung;
    struct rf_message unused;

    if (!definition->pattern)
        return;
    *watch = (struct rf_watch){search,        attempt,
                               world,         rf_pattern_create(definition->pattern, &unused),
                               .rung = first, .end = search->is_check ? rf_min(rungs, 2) : rungs};
    /* After an extension, the later rungs are for a schedule of another length. */
    while (rf_final_of(definition, watch->end - 1) != rf_final_of(definition, first) &&
           rf_follows_final(search, attempt))
        watch->end--;
    watch->rung_started = rf_steady_seconds();
    rf_world_tap(world, take_text, watch);
}

struct progress {
    double steps, epochs, validations;
    bool has_loader;
};

static struct progress progress_of(const struct rf_watch *watch)
{
    const char *records = rf_env_get(&watch->world->environment, RF_WORLD_RECORDS_VARIABLE);
    struct rf_records found = {0};
    struct progress done = {0};

    if (records)
        rf_records_read_launch(&found, records);
    if (found.world_count && found.worlds->rank_count) {
        done.steps = found.worlds->ranks[0].trained.steps;
        done.has_loader = !isnan(found.worlds->ranks[0].trained.compute);
        for (size_t i = 0; i < found.worlds->epoch_count; i++) {
            done.epochs += found.worlds->epochs[i].count;
            done.validations += found.worlds->epochs[i].time.validation > 0;
        }
    }
    rf_records_clear(&found);
    return done;
}

/* No length of time shows that a match is overdue, but the training's own progress may: it has
 * validated in several epochs, or is far past the step of its first rung. The records count a
 * loader's batches, of which a step may take many, and the optimizer's steps only without one. */
static void look_at_progress(struct rf_watch *watch)
{
    const struct rf_definition *definition = watch->search->definition;
    struct progress done = progress_of(watch);
    double first = definition->algorithm.targets[0];

    if (!(definition->counts_steps ? done.steps > 4 * first : done.epochs > first + 1))
        return;
    if (done.validations >= SILENT_VALIDATIONS)
        rf_message_set(&watch->overdue,
                       "the pattern has matched no line in %.0f epochs with validation",
                       done.epochs);
    else if (definition->counts_steps && !done.has_loader &&
             done.steps > rf_final_of(definition, 0) / 2.0)
        rf_message_set(&watch->overdue, "the pattern has matched no line in %.0f steps",
                       done.steps);
}

bool rf_watch_wants_stop(struct rf_watch *watch)
{
    double now = rf_steady_seconds();

    if (watch->pattern && !watch->matches && now >= watch->next_look) {
        watch->next_look = now + 1 + (now - watch->rung_started) / 10;
        look_at_progress(watch);
    }
    return watch->wants_stop;
}

/* A script that prints less often than each epoch would seem to have ended early, and its last
 * metric would pass for an earlier one. A check has no records, and must reach its rungs anyway. */
static void refuse_too_few_matches(struct rf_watch *watch)
{
    const struct rf_search *search = watch->search;
    uint32_t target = search->definition->algorithm.targets[watch->rung];

    RF_FOR_EACH_ATTEMPT (attempt, search)
        if (attempt->status == RF_ATTEMPT_DONE && attempt->rung >= watch->rung)
            return; /* Another has got there, so the rungs count matches. */
    if (search->is_check || progress_of(watch).epochs >= fmax(target, 2.0 * watch->matches))
        give_up(
            watch, RF_ENDED_BLOCKED, RF_FAULT_NOT_OWN,
            rf_message_of("%s ended with %u matching line%s, and rung %u needs %u, one for each "
                          "epoch; have it print each, give the pattern a unit group, or lower "
                          "the rungs, and start anew with --output-dir",
                          label_of(watch), watch->matches, rf_plural(watch->matches),
                          watch->rung + 1, target));
}

static void finish(struct rf_watch *watch)
{
    for (struct rf_line *line = watch->lines; line < watch->lines + 2; line++)
        if (!line->is_bar && !line->is_redrawn) /* Its end finishes a line, but not a bar. */
            take_line(watch, line);
    if (!watch->matches && !watch->wants_stop)
        give_up(watch, RF_ENDED_FAILED, RF_FAULT_NO_METRIC,
                rf_message_of("it ended, and the pattern has matched none of its lines"));
    if (!watch->is_through && !watch->wants_stop && !rf_pattern_has_unit(watch->pattern))
        refuse_too_few_matches(watch);
    while (!watch->is_through && !watch->wants_stop)
        reach_rung(watch, rf_message_of("it ended at %s", position_of(watch).text));
}

/* Many scripts exit with 0 on a signal, and have then not trained all they would. */
static bool was_cut_short(const struct rf_watch *watch, struct rf_outcome *outcome)
{
    struct rf_path mark = rf_try_path(watch->search, watch->attempt, RF_SUCCESSES "/" RF_SIGNALLED);

    if (watch->is_deaf || outcome->ending > RF_ENDED_FAILED)
        return true;
    if (access(mark.text, F_OK) != 0)
        return false;
    rf_outcome_set(outcome, RF_ENDED_LOST, "a signal from elsewhere made it exit");
    return true;
}

void rf_watch_end(struct rf_watch *watch, bool has_succeeded, struct rf_outcome *outcome)
{
    bool has_finished;

    if (!watch->pattern)
        return;
    has_finished = has_succeeded && !was_cut_short(watch, outcome);
    if (has_finished)
        finish(watch);
    if (watch->failure.reason.text[0]) {
        outcome->fault = watch->failure.fault;
        rf_outcome_set(outcome, watch->failure.ending, "%s", watch->failure.reason.text);
    } else if (watch->is_through) {
        outcome->ending = RF_ENDED_DONE;
        outcome->metric = 0; /* The readings have the results. */
        if (has_finished || watch->wants_stop)
            outcome->reason.text[0] = '\0';
        else if (has_succeeded)
            rf_message_set(&outcome->reason, "it was stopped");
    }
    if (outcome->fault == RF_FAULT_NO_METRIC && !watch->matches && watch->kind_count) {
        watch->search->notify("rank 0 has printed lines like these:");
        for (uint32_t i = 0; i < watch->kind_count; i++)
            dprintf(STDOUT_FILENO, "%s\n", watch->kinds[i].text);
    }
    rf_pattern_destroy(watch->pattern);
    free(watch->lines[0].text);
    free(watch->lines[1].text);
    *watch = (struct rf_watch){.is_deaf = true};
}
