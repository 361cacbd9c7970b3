#include "lib/search/controller.h"

#include <string.h>

#include "lib/search/advance.h"
#include "lib/search/folder.h"
#include "lib/search/halving.h"
#include "lib/search/readings.h"
#include "lib/search/warm_slots.h"

/* A try that ends advances the search at once. These intervals renew a stale plan. */
enum {
    SECONDS_BETWEEN_ADVANCES = 5,
    SECONDS_BETWEEN_QUEUE_ADVANCES = 30
};

static bool advance_shared(struct rf_controller *controller, const char *stop_reason)
{
    struct rf_message error;

    if (rf_search_advance_shared(&controller->search, stop_reason, &error))
        return true;
    rf_display_close(&controller->display);
    controller->search->notify("error: %s", error.text);
    controller->search->status = RF_SEARCH_INTERRUPTED;
    return false;
}

bool rf_controller_advance(struct rf_controller *controller)
{
    const struct rf_executor *executor = controller->search->executor;
    bool hurries = controller->search->status != RF_SEARCH_RUNNING || controller->search->is_check;

    if (executor->is_detached) {
        controller->next_advance = rf_now() + (hurries ? 0 : SECONDS_BETWEEN_QUEUE_ADVANCES);
        return advance_shared(controller, NULL);
    }
    /* If the state cannot be saved, it still has to see its tries to their end. */
    rf_search_advance(controller->search);
    controller->next_advance = rf_now() + SECONDS_BETWEEN_ADVANCES;
    if (controller->search->status == RF_SEARCH_INTERRUPTED && !controller->has_stopped_tries) {
        controller->has_stopped_tries = true;
        executor->stop(controller->search, false);
    }
    return true;
}

static bool answer_signal(struct rf_controller *controller, int number)
{
    const struct rf_executor *executor = controller->search->executor;
    const char *reason = number == SIGINT
                             ? "Ctrl-C; the candidates may save, and a second kills them"
                             : strsignal(number);

    if (executor->is_detached && number == SIGHUP) /* The user logs out, and the jobs go on. */
        return false;
    if (executor->is_detached && !advance_shared(controller, reason))
        return false;
    rf_search_interrupt(controller->search, reason);
    /* Slurm may send SIGTERM more than once, so only the keyboard's signals kill. */
    if (controller->stop_requests++ == 0 || number == SIGINT || number == SIGQUIT)
        executor->stop(controller->search, controller->stop_requests > 1);
    controller->has_stopped_tries = true;
    return true;
}

void rf_controller_run(struct rf_controller *controller)
{
    bool is_detached = controller->search->executor->is_detached;
    struct rf_message error;

    rf_warm_watch(&controller->loop);
    while (rf_search_count(controller->search, RF_ATTEMPT_RUNNING)) {
        struct rf_event event;

        rf_display_update(&controller->display, controller->search);
        event = rf_loop_next(&controller->loop, rf_steady_seconds() + 1);
        if (event.signal_number && !answer_signal(controller, event.signal_number))
            return;
        /* If the log has grown, a job has advanced the search. */
        if ((rf_warm_has_news() || event.signal_number || rf_now() >= controller->next_advance ||
             (is_detached ? rf_display_is_behind(&controller->display) : event.child != 0)) &&
            !rf_controller_advance(controller))
            return;
    }
    rf_warm_end(NULL);
    if (!is_detached && !rf_search_publish(controller->search, &error))
        rf_search_log(controller->search, "%s", error.text);
}

void rf_controller_close(struct rf_controller *controller)
{
    if (controller->search)
        rf_display_close(&controller->display);
    rf_search_destroy(controller->search);
    rf_loop_close(&controller->loop);
    controller->search = NULL;
}

struct rf_search *rf_search_inspect(const char *folder, struct rf_message *error)
{
    struct rf_search *search = rf_search_load(folder, error);

    if (!search)
        return NULL;
    RF_FOR_EACH_ATTEMPT (attempt, search)
        if (search->definition->pattern && attempt->status == RF_ATTEMPT_RUNNING)
            rf_readings_apply(search, attempt);
    if (rf_search_has_ended(search) || search->executor->is_detached ||
        rf_folder_is_locked(folder, RF_LOCK_RUNNERS))
        return search;
    search->status = RF_SEARCH_INTERRUPTED;
    RF_FOR_EACH_ATTEMPT (attempt, search)
        if (attempt->status == RF_ATTEMPT_RUNNING)
            attempt->status = RF_ATTEMPT_WAITING;
    return search;
}
