#include "lib/search/check.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/search/advance.h"
#include "lib/search/folder.h"
#include "lib/search/scheduling.h"

/* Sums in another order, and a GPU's own choices, move a metric by less than this share. */
#define TOLERANCE 0.01

enum {
    PAUSE_TRIES = 3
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

static bool compare(const struct rf_controller *controller, rf_notify *tell, uint32_t rung,
                    double unbroken)
{
    const char *metric = controller->search->definition->metric;
    double broken = attempt_of(controller, rung)->metric;

    if (fabs(broken - unbroken) <= TOLERANCE * fmax(fabs(broken), fabs(unbroken))) {
        tell("ok      the same %s both ways: %.6g and %.6g", metric, unbroken, broken);
        if (rung && attempt_of(controller, 0)->status == RF_ATTEMPT_DONE &&
            fabs(attempt_of(controller, 0)->metric - unbroken) < 3 * TOLERANCE * fabs(unbroken))
            tell("note    that shows little, as it hardly moves between the rungs; put a candidate "
                 "that learns first");
        return true;
    }
    tell("FAILED  %s is %.6g unbroken and %.6g resumed; seed the run, save the optimizer, the "
         "schedule and the sampler, lay the schedule out for RANKFIT_FINAL, and keep the global "
         "batch",
         metric, unbroken, broken);
    return false;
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
static bool check_resuming(struct rf_controller *controller, rf_notify *tell, uint32_t rung,
                           uint32_t world_size, double stop_after, double latest)
{
    struct rf_path source = rf_resume_path(controller->search, attempt_of(controller, rung));
    bool sees_reads = source.text[0] && notes_reads(controller->search->folder), sound;

    if (sees_reads)
        rf_tree_forget_reads(source.text);
    sound = try_pausing(controller, tell, rung, world_size, stop_after, latest);
    sound = sound && (attempt_of(controller, rung)->status == RF_ATTEMPT_DONE ||
                      finish(controller, rung, world_size));
    sees_reads = sees_reads && rf_tree_stat(source.text).last_read == 0;
    if (!sound)
        return give_up(controller, tell, rung, "resuming");
    if (sees_reads) {
        tell("FAILED  it never read its checkpoint; load it from RANKFIT_RESUME_DIR, or set "
             "algorithm.resume: false");
        return false;
    }
    tell("ok      it resumes on %u GPU%s", world_size, rf_plural(world_size));
    return true;
}

bool rf_search_check(struct rf_controller *controller, rf_notify *tell)
{
    const struct rf_search *search = controller->search;
    const struct rf_algorithm algorithm = search->definition->algorithm;
    uint32_t sizes =
        rf_sizes_of(search->definition, search->definition->candidates, &search->capacity);
    uint32_t others = sizes & (sizes - 1), rung = algorithm.rung_count > 1;
    uint32_t small = search->capacity.sizes[__builtin_ctz(sizes)].world_size;
    uint32_t large = others ? search->capacity.sizes[__builtin_ctz(others)].world_size : small;
    double unbroken, seconds, start_up = 0;

    attempt_of(controller, 0)->status = RF_ATTEMPT_ABSENT;
    if (!finish(controller, rung, small))
        return give_up(controller, tell, rung, "an unbroken run");
    unbroken = attempt_of(controller, rung)->metric;
    seconds = attempt_of(controller, rung)->seconds;
    tell("ok      an unbroken run to %u on %u GPU%s", algorithm.targets[rung], small,
         rf_plural(small));
    attempt_of(controller, rung)->paused_try = 0;
    if (!algorithm.resumes)
        return finish(controller, rung, large) ? compare(controller, tell, rung, unbroken)
                                               : give_up(controller, tell, rung, "a second run");
    if (rung && !finish(controller, 0, small))
        return give_up(controller, tell, 0, "the first rung");
    if (rung) {
        double first = attempt_of(controller, 0)->seconds;

        seconds = fmax(seconds - first, 0);
        start_up = fmax(first - seconds * algorithm.targets[0] / rf_rung_work(&algorithm, 1), 0);
    }
    /* The first signal comes halfway through the work, if the candidate scales. */
    return check_resuming(controller, tell, rung, large,
                          start_up + seconds * small / large / 2 + 1e-3,
                          1.5 * (start_up + seconds)) &&
           compare(controller, tell, rung, unbroken);
}
