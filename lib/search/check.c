#include "lib/search/check.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/search/advance.h"
#include "lib/search/folder.h"
#include "lib/search/scheduling.h"

enum {
    PAUSE_TRIES = 3
};

struct check {
    struct rf_controller *controller;
    rf_notify *tell;
    uint32_t rung;
    double tolerance;
    double unbroken; /* the metric at that rung */
};

static struct rf_attempt *attempt_of(const struct rf_controller *controller, uint32_t rung)
{
    return rf_attempt_of(controller->search, 0, rung);
}

/* Runs one try, and returns false if the check cannot go on. */
static bool run(struct rf_controller *controller, uint32_t rung, uint32_t world_size,
                double stop_after)
{
    struct rf_search *search = controller->search;
    struct rf_message error;
    int lock = rf_folder_lock(search->folder, RF_LOCK_STATE, true, &error);

    attempt_of(controller, rung)->status = RF_ATTEMPT_WAITING;
    attempt_of(controller, rung)->world_size = world_size;
    search->stop_after = stop_after;
    /* This stores the job's id. If that fails, the job is found by its comment. */
    if (rf_search_start_planned(search) && search->executor->is_detached)
        rf_search_save(search, &error);
    close(lock);
    rf_controller_run(controller);
    rf_display_close(&controller->display);
    if (attempt_of(controller, rung)->status == RF_ATTEMPT_WAITING)
        attempt_of(controller, rung)->world_size = 0;
    return controller->search->status == RF_SEARCH_RUNNING &&
           attempt_of(controller, rung)->status != RF_ATTEMPT_FAILED;
}

static bool finish(struct rf_controller *controller, uint32_t rung, uint32_t world_size)
{
    do {
        if (!run(controller, rung, world_size, 0))
            return false;
    } while (attempt_of(controller, rung)->status != RF_ATTEMPT_DONE);
    return true;
}

static bool give_up(const struct rf_controller *controller, rf_notify *tell, uint32_t rung,
                    const char *what)
{
    const char *reason = attempt_of(controller, rung)->reason;

    tell("%s",
         rf_message_of("FAILED  %s: %s", what, reason ? reason : "the check was stopped").text);
    return false;
}

/* Says whether this file system notes reads at all. */
static bool notes_reads(const char *folder)
{
    struct rf_path file = rf_path_of("%s/probe", folder);
    struct rf_message unused;
    bool noted = rf_file_replace(file.text, "x", 1, &unused);

    rf_tree_forget_reads(file.text);
    free(rf_file_tail(file.text, 1));
    noted = noted && rf_tree_stat(file.text).last_read > 0;
    unlink(file.text);
    return noted;
}

/* Gives the verdict on `what`, which has just trained to the same target as the unbroken run. */
static bool compare(const struct check *check, const char *what, const char *advice)
{
    const char *metric = check->controller->search->definition->metric;
    double value = attempt_of(check->controller, check->rung)->metric, unbroken = check->unbroken;
    double apart =
        value == unbroken ? 0 : 100 * fabs(value - unbroken) / fmax(fabs(value), fabs(unbroken));

    if (apart <= check->tolerance)
        check->tell("ok      %s: the same %s both ways: %.6g and %.6g", what, metric, unbroken,
                    value);
    else
        check->tell("FAILED  %s: %s is %.6g, and %.6g unbroken, which is %.3g%% apart; %s; or if "
                    "that is only noise, allow it with --tolerance=%.0f%%",
                    what, metric, value, unbroken, apart, advice, fmin(floor(apart) + 1, 100));
    return apart <= check->tolerance;
}

/* A signal during start-up ends even a candidate that can pause, and a late one finds it done. So
 * the moment is bisected, from `stop_after` and below `latest`. */
static bool try_pausing(struct rf_controller *controller, rf_notify *tell, uint32_t rung,
                        uint32_t world_size, double stop_after, double latest)
{
    double earliest = 0;

    for (int i = 0; i < PAUSE_TRIES; i++) {
        if (!run(controller, rung, world_size, stop_after))
            return false;
        if (attempt_of(controller, rung)->paused_try) {
            tell("ok      it pauses on SIGTERM");
            return true;
        }
        *(attempt_of(controller, rung)->status == RF_ATTEMPT_DONE ? &latest : &earliest) =
            stop_after;
        stop_after = (earliest + fmax(latest, earliest)) / 2;
    }
    tell("note    no SIGTERM made it pause; unless the run is too short for that, an interruption "
         "costs it the rung that it is in");
    return true;
}

/* Trains on from the first rung's checkpoint, if there is one, with a pause on the way. */
static bool check_resuming(const struct check *check, uint32_t world_size)
{
    struct rf_controller *controller = check->controller;
    const struct rf_algorithm algorithm = controller->search->definition->algorithm;
    double seconds = attempt_of(controller, check->rung)->seconds, start_up = 0;
    struct rf_path source;
    bool sees_reads;

    if (check->rung && !finish(controller, 0, world_size))
        return give_up(controller, check->tell, 0, "the first rung");
    if (check->rung) {
        const struct rf_attempt *first = attempt_of(controller, 0);

        seconds = fmax(seconds - first->seconds, 0);
        start_up =
            fmax(first->seconds - seconds * algorithm.targets[0] / rf_rung_work(&algorithm, 1), 0);
        if (fabs(first->metric - check->unbroken) <
            3 * check->tolerance / 100 * fabs(check->unbroken))
            check->tell("note    this check shows little, as the metric hardly moves between the "
                        "rungs; put a candidate that learns first");
    }
    source = rf_resume_path(controller->search, attempt_of(controller, check->rung));
    sees_reads = source.text[0] && notes_reads(controller->search->folder);
    if (sees_reads)
        rf_tree_forget_reads(source.text);
    /* The first signal comes halfway through the work. */
    if (!try_pausing(controller, check->tell, check->rung, world_size,
                     start_up + seconds / 2 + 1e-3, 1.5 * (start_up + seconds)) ||
        (attempt_of(controller, check->rung)->status != RF_ATTEMPT_DONE &&
         !finish(controller, check->rung, world_size)))
        return give_up(controller, check->tell, check->rung, "resuming");
    if (sees_reads && rf_tree_stat(source.text).last_read == 0) {
        check->tell("FAILED  resuming: it never read its checkpoint; load it from "
                    "RANKFIT_RESUME_DIR, or set algorithm.resume: false");
        return false;
    }
    return compare(check, "resuming",
                   "seed the run, save the optimizer, the schedule, the sampler and the random "
                   "generators, and lay the schedule out for RANKFIT_FINAL");
}

/* A candidate that does not resume soundly starts afresh here, so that only the size differs. */
static bool check_resizing(const struct check *check, uint32_t small, uint32_t large, bool resumes)
{
    struct rf_controller *controller = check->controller;
    struct rf_message what = large == small ? rf_message_of("a second run")
                                            : rf_message_of("resizing to %u GPUs", large);

    if (!resumes)
        attempt_of(controller, 0)->status = RF_ATTEMPT_ABSENT;
    attempt_of(controller, check->rung)->paused_try = 0;
    if (!finish(controller, check->rung, large))
        return give_up(controller, check->tell, check->rung, what.text);
    return compare(check, what.text,
                   large == small ? "seed the run"
                                  : "seed the run, keep the global batch and its samples, and "
                                    "validate all the data; or allow only one world size");
}

/* The log has shown each line that matched, and the try was stopped at `rung`. */
static bool check_pattern(struct rf_controller *controller, rf_notify *tell, uint32_t rung,
                          uint32_t world_size)
{
    run(controller, 0, world_size, 0);
    for (uint32_t i = 0; i <= rung; i++) {
        const struct rf_definition *definition = controller->search->definition;
        const struct rf_attempt *attempt = attempt_of(controller, i);

        if (attempt->status != RF_ATTEMPT_DONE)
            return give_up(controller, tell, i, "reading the metric");
        tell("ok      %s is %.6g in rung %u", definition->metric, attempt->metric, i + 1);
        if (attempt->reason)
            tell("note    the rung's target is %u, and %s", definition->algorithm.targets[i],
                 attempt->reason);
    }
    return true;
}

bool rf_search_check(struct rf_controller *controller, double tolerance, rf_notify *tell)
{
    const struct rf_search *search = controller->search;
    const struct rf_algorithm algorithm = search->definition->algorithm;
    uint32_t sizes =
        rf_sizes_of(search->definition, search->definition->candidates, &search->capacity);
    uint32_t others = sizes & (sizes - 1), rung = algorithm.rung_count > 1;
    uint32_t small = search->capacity.sizes[__builtin_ctz(sizes)].world_size;
    uint32_t large = others ? search->capacity.sizes[__builtin_ctz(others)].world_size : small;
    struct check check = {controller, tell, rung, .tolerance = tolerance};
    bool resumes;

    if (search->definition->pattern)
        return check_pattern(controller, tell, rung, small);
    attempt_of(controller, 0)->status = RF_ATTEMPT_ABSENT;
    if (!finish(controller, rung, small))
        return give_up(controller, tell, rung, "an unbroken run");
    check.unbroken = attempt_of(controller, rung)->metric;
    tell("ok      an unbroken run to %u on %u GPU%s", algorithm.targets[rung], small,
         rf_plural(small));
    if (!algorithm.resumes)
        return check_resizing(&check, small, large, false);
    attempt_of(controller, rung)->paused_try = 0;
    resumes = check_resuming(&check, small);
    if (!others) {
        tell("note    resizing is not tried, as it can have only one world size here");
        return resumes;
    }
    return controller->search->status == RF_SEARCH_RUNNING &&
           check_resizing(&check, small, large, resumes) && resumes;
}
