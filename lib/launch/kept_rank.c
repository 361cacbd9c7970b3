#include "lib/launch/kept_rank.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/event_loop.h"
#include "lib/launch/descendants.h"
#include "lib/launch/rank_event.h"
#include "lib/node/environment.h"
#include "lib/node/process.h"

enum {
    CLEARING_SECONDS = 5
};

static void set_inherited(const struct rf_snapshot *snapshot, bool is_inherited)
{
    fcntl(snapshot->link, F_SETFD, is_inherited ? 0 : FD_CLOEXEC);
    fcntl(snapshot->order, F_SETFD, is_inherited ? 0 : FD_CLOEXEC);
}

bool rf_kept_rank_open(struct rf_kept_rank *kept, char **argv, int first_word)
{
    struct rf_snapshot *snapshot = &kept->snapshot;
    const char *state = getenv(RF_KEPT_VARIABLE);
    char self[PATH_MAX];

    *kept = (struct rf_kept_rank){.command = argv + first_word};
    if (!state)
        return false;
    if (sscanf(state, "%d,%d,%d", &snapshot->link, &snapshot->order, &snapshot->pid) == 3)
        set_inherited(snapshot, false);
    unsetenv(RF_KEPT_VARIABLE);
    RF_STRINGS_ADD(&kept->words, rf_process_program(self) ? self : "rankfit", "start-rank");
    for (int i = 1; i < first_word; i++)
        rf_strings_add_copy(&kept->words, argv[i]);
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, RF_ORDERED_PREFIX, strlen(RF_ORDERED_PREFIX)) != 0)
            rf_strings_add_copy(&kept->environment, *entry);
    sigprocmask(SIG_BLOCK, NULL, &kept->blocked);
    sched_getaffinity(0, sizeof(kept->cpus), kept->cpus);
    return true;
}

bool rf_kept_rank_can_stay(struct rf_kept_rank *kept)
{
    double deadline = rf_steady_seconds() + CLEARING_SECONDS;

    while (rf_snapshot_is_ready(&kept->snapshot) && rf_steady_seconds() < deadline) {
        struct rf_descendants left = rf_descendants_of(getpid());
        size_t others = 0;

        for (size_t i = 0; i < left.count; i++)
            if (left.items[i].pid != kept->snapshot.pid && ++others)
                kill(left.items[i].pid, SIGKILL);
        free(left.items);
        if (!others)
            return true;
        rf_signal_take(SIGCHLD, 0.01);
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
    }
    return false;
}

static bool read_order(struct rf_kept_rank *kept)
{
    char *entry = NULL;
    size_t size = 0;
    ssize_t length;

    while ((length = getdelim(&entry, &size, '\0', stdin)) > 1)
        rf_strings_add_copy(entry[0] == '=' ? &kept->words : &kept->environment, entry);
    free(entry);
    return length == 1 && !feof(stdin);
}

_Noreturn void rf_kept_rank_go_on(struct rf_kept_rank *kept, int events)
{
    const struct rf_snapshot *snapshot = &kept->snapshot;
    sigset_t stale;

    if (!read_order(kept)) {
        rf_descendants_signal(getpid(), SIGKILL);
        while (wait(NULL) > 0)
            continue;
        _exit(EXIT_SUCCESS);
    }
    rf_env_set(&kept->environment, RF_KEPT_VARIABLE, "%d,%d,%d", snapshot->link, snapshot->order,
               (int)snapshot->pid);
    set_inherited(snapshot, true);
    if (events != STDERR_FILENO) {
        rf_env_set(&kept->environment, RF_EVENTS_VARIABLE, "%d", events);
        fcntl(events, F_SETFD, 0);
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* A direct rank begins with it. */
    }
    /* What came between two tries is for neither. A stop can only be meant for the new one. */
    sigfillset(&stale);
    sigdelset(&stale, RF_STOP_SIGNAL);
    while (sigtimedwait(&stale, NULL, &(struct timespec){0}) > 0)
        continue;
    sigaddset(&kept->blocked, RF_STOP_SIGNAL);
    sigprocmask(SIG_SETMASK, &kept->blocked, NULL);
    sched_setaffinity(0, sizeof(kept->cpus), kept->cpus);
    prctl(PR_SET_CHILD_SUBREAPER, 0); /* It would adopt the next monitor. */
    execve(kept->words.items[0], kept->words.items, kept->environment.items);
    _exit(EXIT_FAILURE);
}
