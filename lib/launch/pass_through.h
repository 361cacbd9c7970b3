/* A parent that its command does not notice, for `rankfit measure` and `rankfit sbatch`.
 *
 * The command stays in this process's group, with its descriptors and its terminal. So it gets by
 * itself whatever is sent to the group or to all of a step's processes. A signal that comes to this
 * process alone is passed on, and this process stops and ends as the command does.
 *
 * A batch script expects to lead its group, as in `kill -USR1 -- -$$`. So a command can have a
 * group of its own, which then gets what is sent to this one. */
#pragma once

#include <signal.h>

#include "lib/launch/broadcast.h"

struct rf_pass_through {
    bool gives_group; /* The caller sets this, and the rest to zeros. */
    pid_t command;
    bool was_told_to_end; /* by SIGTERM, SIGINT or SIGHUP */

    struct rf_listener listener;
    /* With `gives_group`: a listener outside both groups, and a mirror of SIGSTOP. */
    struct rf_listener outsider;
    pid_t mirror;
    sigset_t blocked_before;
    struct sigaction on_child_before;
};

/* Forks, and leaves all signals blocked on both sides. `command` is 0 in the child. False, with
 * errno set, if there is no child. */
bool rf_pass_through_start(struct rf_pass_through *parent);
/* For the child, just before its exec: the signals are then as they were at the start. */
void rf_pass_through_restore(const struct rf_pass_through *parent);
/* Returns the command's wait status once it has ended, and leaves it a zombie. */
int rf_pass_through_wait(struct rf_pass_through *parent);

/* Ends this process with that wait status. */
_Noreturn void rf_end_like(int status);
