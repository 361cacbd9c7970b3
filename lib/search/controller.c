#include "lib/search/controller.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/say.h"
#include "lib/search/advance.h"
#include "lib/search/executor.h"
#include "lib/search/folder.h"
#include "lib/search/halving.h"
#include "lib/search/pool.h"

enum {
    /* A try that ends brings a turn at once. These are for a plan that has gone stale. */
    SECONDS_BETWEEN_TURNS = 5,
    SECONDS_BETWEEN_QUEUE_TURNS = 30
};

static bool advance_shared(struct rf_controller *controller, const char *stop_reason)
{
    struct rf_message error;

    if (rf_search_advance_shared(&controller->search, stop_reason, &error))
        return true;
    rf_display_close(&controller->display, controller->search->folder);
    rf_say("error: %s", error.text);
    controller->search->status = RF_SEARCH_INTERRUPTED;
    return false;
}

bool rf_controller_advance(struct rf_controller *controller)
{
    const struct rf_executor *executor = rf_executor_of(controller->search);
    bool hurries = controller->search->status != RF_SEARCH_RUNNING || controller->search->is_check;

    if (executor->is_detached) {
        controller->next_advance = rf_now() + (hurries ? 0 : SECONDS_BETWEEN_QUEUE_TURNS);
        return advance_shared(controller, NULL);
    }
    /* If the state cannot be saved, it still has to see its tries to their end. */
    rf_search_advance(controller->search);
    controller->next_advance = rf_now() + SECONDS_BETWEEN_TURNS;
    if (controller->search->status == RF_SEARCH_INTERRUPTED && !controller->has_stopped_tries) {
        controller->has_stopped_tries = true;
        executor->stop(controller->search, false);
    }
    return true;
}

static bool answer_signal(struct rf_controller *controller, int number)
{
    const struct rf_executor *executor = rf_executor_of(controller->search);
    const char *reason = number == SIGINT
                             ? "Ctrl-C; the candidates may save, and a second kills them"
                             : strsignal(number);

    if (executor->is_detached && number == SIGHUP) {
        controller->has_left = true;
        return false;
    }
    if (executor->is_detached && !advance_shared(controller, reason))
        return false;
    rf_search_interrupt(controller->search, reason);
    /* Slurm may send SIGTERM more than once, so only the keyboard's signals kill. */
    if (controller->stop_requests++ == 0 || number == SIGINT || number == SIGQUIT)
        executor->stop(controller->search, controller->stop_requests > 1);
    controller->has_stopped_tries = true;
    return true;
}

/* Jobs have taken turns if the log has grown. */
static void follow_jobs(struct rf_controller *controller)
{
    char *path = rf_format(RF_EVENTS_FILE, controller->search->folder);
    struct stat status;

    if (stat(path, &status) == 0 && status.st_size != controller->display.shown)
        controller->next_advance = 0;
    free(path);
}

void rf_controller_run(struct rf_controller *controller)
{
    const struct rf_executor *executor = rf_executor_of(controller->search);
    const struct timespec second = {1, 0};
    sigset_t signals = rf_search_signals();
    struct rf_message error;

    while (rf_search_count(controller->search, RF_ATTEMPT_RUNNING)) {
        int received;

        rf_display_update(&controller->display, controller->search);
        received = sigtimedwait(&signals, NULL, &second);
        if (received > 0 && received != SIGCHLD && !answer_signal(controller, received))
            return;
        if (executor->is_detached)
            follow_jobs(controller);
        /* The detached executor's own children are Slurm's commands. */
        if (((received > 0 && !(received == SIGCHLD && executor->is_detached)) ||
             (received != SIGCHLD && rf_now() >= controller->next_advance)) &&
            !rf_controller_advance(controller))
            return;
    }
    if (!executor->is_detached && !rf_search_publish(controller->search, &error))
        rf_search_log(controller->search, "%s", error.text);
}

void rf_controller_close(struct rf_controller *controller)
{
    if (controller->search)
        rf_display_close(&controller->display, controller->search->folder);
    rf_search_destroy(controller->search);
    controller->search = NULL;
}
