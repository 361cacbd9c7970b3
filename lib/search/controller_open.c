/* Taking a folder over, and taking up the search that is in it. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/files.h"
#include "lib/base/say.h"
#include "lib/launch/pyxis.h"
#include "lib/search/advance.h"
#include "lib/search/controller.h"
#include "lib/search/executor.h"
#include "lib/search/folder.h"
#include "lib/search/halving.h"
#include "lib/search/pool.h"
#include "lib/search/scheduling.h"

/* The locks are held until this process ends. */
static bool lock_folder(const char *folder, struct rf_message *error)
{
    int lock = rf_folder_lock(folder, RF_LOCK_CONTROLLER, false, error);

    if (lock < 0 && errno == EAGAIN)
        return RF_FAIL(error,
                       "another rankfit search is using %s; see it with `rankfit status`, or give "
                       "this one another --output-dir",
                       folder);
    if (lock < 0)
        return false;
    rf_pool_hide(lock);
    if (rf_folder_is_locked(folder, RF_LOCK_RUNNERS))
        rf_say("waiting for the candidates of the last run to stop");
    return rf_folder_lock(folder, RF_LOCK_RUNNERS, true, error) >= 0;
}

static enum rf_executor_type choose_executor(const struct rf_definition *definition)
{
    bool in_step = getenv("SLURM_STEP_NUM_TASKS") != NULL;

    if (definition->executor != RF_EXECUTOR_UNSET)
        return definition->executor;
    return getenv("SLURM_JOB_ID") &&
                   !(in_step && rf_span_is(rf_span_of(getenv("SLURM_JOB_NUM_NODES")), "1"))
               ? RF_EXECUTOR_ALLOCATION
               : RF_EXECUTOR_LOCAL;
}

static bool has_work_to_keep(const struct rf_search *search)
{
    for (size_t i = 0; i < rf_attempt_total(search); i++)
        if (search->attempts[i].paused_try)
            return true;
    return rf_search_count(search, RF_ATTEMPT_DONE) || rf_search_count(search, RF_ATTEMPT_RUNNING);
}

/* Learns what became of the tries that were running when the last controller ended. */
static void catch_up(struct rf_search *search)
{
    if (rf_executor_of(search)->is_detached) {
        rf_executor_of(search)->poll(search);
        return;
    }
    for (size_t i = 0; i < rf_attempt_total(search); i++) {
        struct rf_outcome outcome;

        if (search->attempts[i].status != RF_ATTEMPT_RUNNING)
            continue;
        if (!rf_outcome_load(search, &search->attempts[i], &outcome) ||
            outcome.ending == RF_ENDED_LOST)
            outcome = (struct rf_outcome){.ending = RF_ENDED_STOPPED};
        rf_search_collect(search, &search->attempts[i], &outcome);
    }
}

static bool can_go_on(const struct rf_search *search, const struct rf_definition *definition,
                      struct rf_message *error)
{
    const char *difference = rf_definition_difference(search->definition, definition);

    if (difference)
        return RF_FAIL(error,
                       "the search file has changed in %s since the search in %s began; undo that "
                       "(state.yaml there is the old file), or start anew with --output-dir",
                       difference, search->folder);
    return !rf_search_count(search, RF_ATTEMPT_RUNNING) ||
           choose_executor(definition) == search->executor ||
           RF_FAIL(error,
                   "jobs of the search in %s are still queued; cancel them before it changes "
                   "its executor",
                   search->folder);
}

static void forget_search(const char *folder)
{
    char *state = rf_format("%s/state.json", folder);

    unlink(state);
    free(state);
}

static bool holds(const char *folder, const char *name)
{
    char *path = rf_format("%s/%s", folder, name);
    bool found = access(path, F_OK) == 0;

    free(path);
    return found;
}

static bool overwrites_nothing(const char *folder, struct rf_message *error)
{
    static const char *const names[] = {"results.csv", "results.json", "candidates", NULL};

    for (const char *const *name = names; *name && !holds(folder, "state.yaml"); name++)
        if (holds(folder, *name))
            return RF_FAIL(error,
                           "%s holds no search, and its %s would be overwritten; give the search a "
                           "folder of its own",
                           folder, *name);
    return true;
}

static struct rf_search *take_up(const char *folder, struct rf_definition *definition, bool anew,
                                 struct rf_message *error)
{
    struct rf_search *search = NULL;

    if (!anew && rf_search_is_in(folder)) {
        search = rf_search_load(folder, error);
        if (search)
            catch_up(search);
        /* With nothing to lose, a mended file simply starts over. */
        anew = search && !has_work_to_keep(search) &&
               rf_definition_difference(search->definition, definition);
        if (search && !anew && can_go_on(search, definition, error)) {
            rf_definition_destroy(search->definition);
            search->definition = definition;
            return search;
        }
        rf_search_destroy(search);
        if (!anew) {
            rf_definition_destroy(definition);
            return NULL;
        }
    }
    forget_search(folder);
    return rf_search_create(folder, definition);
}

/* Otherwise every candidate would fail of it, and be dropped. */
static bool can_contain(const struct rf_search *search, struct rf_message *error)
{
    if (!search->definition->container_image)
        return true;
    if (search->executor == RF_EXECUTOR_LOCAL)
        return RF_FAIL(error,
                       "pyxis makes containers for job steps alone, so container_image needs "
                       "executor.type: slurm, or slurm_allocation in a job");
    return rf_pyxis_can_mount(search->folder, error) &&
           (search->definition->container_workdir ||
            rf_pyxis_can_mount(search->directory, error)) &&
           rf_pyxis_is_there(error);
}

static bool open_executor(struct rf_search *search, struct rf_message *error)
{
    const struct rf_definition *definition = search->definition;
    struct rf_message warning;
    uint32_t gpus;

    search->status = RF_SEARCH_RUNNING;
    search->executor = choose_executor(definition);
    search->workers = definition->workers;
    if (!can_contain(search, error) || !rf_executor_of(search)->open(search, error) ||
        !rf_capacity_suits(definition, &search->capacity, error))
        return false;
    gpus = search->capacity.gpus;
    rf_search_log(search, "%.100s: %u candidate%s on %u GPU%s, by the %s executor, in %s",
                  search->name, definition->candidate_count, rf_plural(definition->candidate_count),
                  gpus, rf_plural(gpus), rf_executor_types[search->executor], search->folder);
    if (rf_batch_holds_back(definition, &search->capacity, &warning))
        rf_search_log(search, "warning: %s", warning.text);
    return true;
}

static int prepare(struct rf_search *search, const struct rf_control_options *options,
                   struct rf_message *error)
{
    search->prunes |= options->prunes;
    search->is_check = options->is_check;
    /* The command's paths keep their meaning if the search is taken up from elsewhere. */
    if (search->directory && (!has_work_to_keep(search) || access(search->directory, X_OK) != 0)) {
        free(search->directory);
        search->directory = NULL;
    }
    if (!search->directory && !(search->directory = get_current_dir_name())) {
        rf_message_set(error, "cannot tell the current folder: %s", strerror(errno));
        return RF_EXIT_FAILED;
    }
    if (search->status == RF_SEARCH_FAILED)
        rf_search_retry(search);
    if (!rf_search_has_ended(search) && !open_executor(search, error))
        return RF_EXIT_BAD_INPUT;
    return rf_search_save_definition(search, error) && rf_search_publish(search, error)
               ? RF_EXIT_DONE
               : RF_EXIT_FAILED;
}

int rf_controller_open(struct rf_controller *controller, struct rf_definition *definition,
                       const struct rf_control_options *options)
{
    sigset_t signals = rf_search_signals();
    int status = RF_EXIT_BAD_INPUT, state_lock = -1;
    struct rf_message error;
    char *folder = NULL;

    *controller = (struct rf_controller){0};
    /* A shell ignores these in background commands. */
    signal(SIGCHLD, SIG_DFL);
    signal(SIGINT, SIG_DFL);
    if (rf_folder_make(options->folder, &error) && !(folder = realpath(options->folder, NULL)))
        rf_message_set(&error, "cannot find %s: %s", options->folder, strerror(errno));
    if (folder && overwrites_nothing(folder, &error) && lock_folder(folder, &error))
        state_lock = rf_folder_lock(folder, RF_LOCK_STATE, true, &error);
    if (state_lock >= 0) {
        controller->display = rf_display_open(folder);
        controller->search = take_up(folder, definition, options->is_check, &error);
        if (controller->search)
            status = prepare(controller->search, options, &error);
        close(state_lock);
    } else {
        rf_definition_destroy(definition);
    }
    free(folder);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN); /* a closed terminal or pipe must not end the search midway */
    if (status == RF_EXIT_DONE)
        return status;
    rf_controller_close(controller);
    return RF_QUIT(status, "%s", error.text);
}
