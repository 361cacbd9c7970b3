/* How a controller begins: it takes a folder over, and starts a search there or takes up the one
 * that is in it. No trained work is ever given up, so a changed search file is refused unless it
 * extends the search, or there is nothing to lose. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/launch/pyxis.h"
#include "lib/search/advance.h"
#include "lib/search/controller.h"
#include "lib/search/extension.h"
#include "lib/search/folder.h"
#include "lib/search/halving.h"
#include "lib/search/scheduling.h"

/* Returns the controller's lock, or -1. Both locks last as long as this process. */
static int lock_folder(const char *folder, rf_notify *notify, struct rf_message *error)
{
    int lock = rf_folder_lock(folder, RF_LOCK_CONTROLLER, false, error);

    if (lock < 0 && errno == EAGAIN)
        rf_message_set(error,
                       "another rankfit search is using %s; see it with `rankfit status`, or give "
                       "this one another --output-dir",
                       folder);
    if (lock < 0)
        return -1;
    if (rf_folder_is_locked(folder, RF_LOCK_RUNNERS))
        notify("waiting for the candidates of the last run to stop");
    return rf_folder_lock(folder, RF_LOCK_RUNNERS, true, error) < 0 ? -1 : lock;
}

static const struct rf_executor *choose_executor(const struct rf_definition *definition)
{
    return definition->executor ? definition->executor : rf_executor_by_default();
}

static bool has_work_to_keep(const struct rf_search *search)
{
    RF_FOR_EACH_ATTEMPT (attempt, search)
        if (rf_attempt_has_work(attempt))
            return true;
    return false;
}

/* Learns what became of the tries that were running when the last controller ended. */
static void catch_up(struct rf_search *search)
{
    if (search->executor->is_detached) {
        search->executor->poll(search);
        return;
    }
    RF_FOR_EACH_ATTEMPT (attempt, search) {
        struct rf_outcome outcome;

        if (attempt->status != RF_ATTEMPT_RUNNING)
            continue;
        if (!rf_outcome_load(search, attempt, &outcome) || outcome.ending == RF_ENDED_LOST)
            outcome = (struct rf_outcome){.ending = RF_ENDED_STOPPED};
        rf_search_collect(search, attempt, &outcome);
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

static bool holds(const char *folder, const char *name)
{
    return access(rf_path_of("%s/%s", folder, name).text, F_OK) == 0;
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

static struct rf_search *take_up(const char *folder, struct rf_definition *definition,
                                 const struct rf_control_options *options, struct rf_message *error)
{
    struct rf_search *search = NULL;

    if (!options->is_check && rf_search_is_in(folder)) {
        search = rf_search_load(folder, error);
        if (!search)
            return NULL;
        search->notify = options->notify;
        catch_up(search);
        /* Until a result has counted, a mistyped objective can be mended. */
        if (!rf_search_count(search, RF_ATTEMPT_DONE)) {
            search->definition->metric = definition->metric;
            search->definition->maximise = definition->maximise;
        }
    }
    /* With nothing to lose, a mended file simply starts over. */
    if (!search ||
        (!has_work_to_keep(search) && rf_definition_difference(search->definition, definition))) {
        rf_search_destroy(search);
        unlink(rf_path_of("%s/state.json", folder).text);
        return rf_search_create(folder, definition);
    }
    if (!can_go_on(search, definition, error) || !rf_search_extend(search, definition, error)) {
        rf_search_destroy(search);
        return NULL;
    }
    return search;
}

/* Otherwise every candidate would fail of it, and be dropped. */
static bool can_contain(const struct rf_search *search, struct rf_message *error)
{
    if (!search->definition->container_image)
        return true;
    if (!search->executor->makes_steps)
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

    search->status = RF_SEARCH_RUNNING;
    search->executor = choose_executor(definition);
    search->workers = definition->workers;
    search->origin = definition->origin;
    search->loader_mode = definition->loader_mode;
    /* Once it has trained, the command cannot be changed any more. */
    if ((!has_work_to_keep(search) && !rf_command_keeps_batch(definition, error)) ||
        !can_contain(search, error) || !search->executor->open(search, error) ||
        !rf_capacity_suits(definition, &search->capacity, error))
        return false;
    if (search->loader_mode < RF_LOADER_KEEP && search->origin == RF_ORIGIN_DEFAULT)
        return RF_FAIL(error, "the loader is to be set, and no count of workers is given; set "
                              "resources.workers to a number or auto");
    rf_search_log(search, "%.100s: %u candidate%s on %u GPU%s, by the %s executor, in %s",
                  search->name, definition->candidate_count, rf_plural(definition->candidate_count),
                  search->capacity.gpus, rf_plural(search->capacity.gpus), search->executor->name,
                  search->folder);
    if (definition->per_gpu > 1)
        rf_search_log(search, "up to %u candidates share a GPU", definition->per_gpu);
    for (size_t i = 0; i < definition->legends.count; i++)
        rf_search_log(search, "%s", definition->legends.items[i]);
    if (rf_batch_holds_back(definition, &search->capacity, &warning))
        rf_search_log(search, "warning: %s", warning.text);
    return true;
}

static bool prepare(struct rf_controller *controller, const struct rf_control_options *options,
                    struct rf_message *error)
{
    struct rf_search *search = controller->search;

    search->notify = options->notify;
    /* What is trained after a search has ended was not part of the wish to prune. */
    search->prunes = options->prunes || (search->prunes && !rf_search_has_ended(search));
    search->is_check = options->is_check;
    /* The command's paths keep their meaning if the search is taken up from elsewhere. */
    if (search->directory && (!has_work_to_keep(search) || access(search->directory, X_OK) != 0)) {
        free(search->directory);
        search->directory = NULL;
    }
    controller->is_machine_at_fault = true;
    if (!search->directory && !(search->directory = get_current_dir_name()))
        return RF_FAIL(error, "cannot tell the current folder: %s", strerror(errno));
    /* Who prunes a search that has a sure winner is done with it. */
    rf_search_reopen(search, rf_search_has_ended(search) &&
                                 !(options->prunes && search->status == RF_SEARCH_PARTIAL));
    if (!rf_search_has_ended(search) && !open_executor(search, error)) {
        controller->is_machine_at_fault = false;
        return false;
    }
    return rf_search_save_definition(search, error) && rf_search_publish(search, error) &&
           rf_loop_open(&controller->loop, rf_stop_signals(), error);
}

bool rf_controller_open(struct rf_controller *controller, struct rf_definition *definition,
                        const struct rf_control_options *options, struct rf_message *error)
{
    int lock = -1, state_lock = -1;
    char folder[PATH_MAX];
    bool sound;

    *controller = (struct rf_controller){0};
    rf_signals_restore_defaults();
    if (rf_folder_make(options->folder, error) &&
        (realpath(options->folder, folder) ||
         RF_FAIL(error, "cannot find %s: %s", options->folder, strerror(errno))) &&
        overwrites_nothing(folder, error))
        lock = lock_folder(folder, options->notify, error);
    if (lock >= 0)
        state_lock = rf_folder_lock(folder, RF_LOCK_STATE, true, error);
    if (state_lock >= 0) {
        controller->display = rf_display_open(folder, options->screen);
        controller->search = take_up(folder, definition, options, error);
    }
    if (controller->search)
        controller->search->controller_lock = lock;
    else
        rf_definition_destroy(definition);
    sound = controller->search && prepare(controller, options, error);
    if (state_lock >= 0)
        close(state_lock);
    return sound;
}
