#include "lib/search/advance.h"

#include <stdlib.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/files.h"
#include "lib/search/folder.h"
#include "lib/search/halving.h"
#include "lib/search/results.h"
#include "lib/search/scheduling.h"

bool rf_search_publish(const struct rf_search *search, struct rf_message *error)
{
    if (!rf_search_save(search, error))
        return false;
    if (search->prunes)
        rf_search_prune(search);
    return search->is_check || rf_results_save(search, error);
}

static bool save(struct rf_search *search, bool with_results)
{
    struct rf_message error;

    if (with_results ? rf_search_publish(search, &error) : rf_search_save(search, &error))
        return true;
    rf_search_interrupt(search, error.text);
    return false;
}

/* An earlier search in this folder may have left tries. Only a check's are of no value. */
static void take_next_try(const struct rf_search *search, struct rf_attempt *attempt)
{
    do {
        attempt->tries++;
        if (search->is_check)
            rf_tree_remove(rf_try_path(search, attempt, "").text);
    } while (access(rf_try_path(search, attempt, "").text, F_OK) == 0);
}

static uint32_t reserve_planned(struct rf_search *search, struct rf_attempt **chosen)
{
    uint32_t count = 0;

    /* The largest go first, as the small fit into what they leave. */
    for (uint32_t size = search->capacity.size_count; size-- > 0;) {
        RF_FOR_EACH_ATTEMPT (attempt, search) {
            if (attempt->status != RF_ATTEMPT_WAITING ||
                attempt->world_size != search->capacity.sizes[size].world_size ||
                (search->executor->reserve && !search->executor->reserve(attempt)))
                continue;
            attempt->status = RF_ATTEMPT_RUNNING;
            attempt->started = rf_now();
            take_next_try(search, attempt);
            chosen[count++] = attempt;
        }
    }
    return count;
}

bool rf_search_start_planned(struct rf_search *search)
{
    struct rf_attempt **chosen =
        rf_allocate(rf_search_count(search, RF_ATTEMPT_WAITING), sizeof(struct rf_attempt *));
    uint32_t count = reserve_planned(search, chosen);
    bool saved = count == 0 || save(search, false);
    struct rf_message error = {""};

    if (count && search->executor->arrange)
        search->executor->arrange(chosen, count);
    for (size_t i = 0; i < count; i++) {
        struct rf_attempt *attempt = chosen[i];

        if (saved && search->executor->start(search, attempt, &error))
            rf_search_log(search, "%s: rung %u %s on %u GPU%s",
                          rf_candidate_of(search, attempt)->label, attempt->rung + 1,
                          attempt->job_id ? "is submitted" : "starts", attempt->world_size,
                          rf_plural(attempt->world_size));
        else
            attempt->status = RF_ATTEMPT_WAITING;
    }
    /* While others run, their end brings another chance, as under a limit on queued jobs. */
    if (error.text[0] && rf_search_count(search, RF_ATTEMPT_RUNNING))
        rf_search_log(search, "a start has to wait. %s", error.text);
    else if (error.text[0])
        rf_search_interrupt(search, error.text);
    free(chosen);
    return saved;
}

bool rf_search_advance(struct rf_search *search)
{
    const struct rf_executor *executor = search->executor;
    uint32_t rung = search->rung, status = search->status;
    bool changed = executor->poll(search);
    size_t running;

    changed |= !search->is_check && rf_search_promote(search);
    running = rf_search_count(search, RF_ATTEMPT_RUNNING);
    if (search->status == RF_SEARCH_RUNNING && !search->is_check &&
        rf_search_count(search, RF_ATTEMPT_WAITING)) {
        rf_search_plan(search);
        if (!rf_search_start_planned(search))
            return false;
        if (!rf_search_count(search, RF_ATTEMPT_RUNNING))
            rf_search_interrupt(search, "no waiting candidate fits the GPUs that are left");
    }
    if (!changed && running == rf_search_count(search, RF_ATTEMPT_RUNNING) &&
        status == search->status)
        return true;
    /* The other executors' tries are stopped by their controller. */
    if (executor->is_detached && status == RF_SEARCH_RUNNING &&
        search->status == RF_SEARCH_INTERRUPTED)
        executor->stop(search, false);
    if (executor->settle)
        executor->settle(search);
    return save(search, rung != search->rung || search->status != RF_SEARCH_RUNNING);
}

bool rf_search_advance_shared(struct rf_search **search, const char *stop_reason,
                              struct rf_message *error)
{
    int lock = rf_folder_lock((*search)->folder, RF_LOCK_STATE, true, error);
    struct rf_search *current = lock < 0 ? NULL : rf_search_load((*search)->folder, error);
    bool sound = current != NULL;

    if (current) {
        current->notify = (*search)->notify;
        rf_search_destroy(*search);
        *search = current;
    }
    if (sound && stop_reason) {
        rf_search_interrupt(current, stop_reason);
        sound = rf_search_publish(current, error);
    }
    /* A job may have outlived its search's move to another executor. */
    if (sound && current->executor->is_detached)
        sound = rf_search_advance(current) || RF_FAIL(error, "cannot save the search's state");
    if (lock >= 0)
        close(lock);
    return sound;
}
