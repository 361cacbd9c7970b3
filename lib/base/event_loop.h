/* The one loop in which rankfit's programs wait: for signals, output, children and deadlines.
 *
 * A caller asks for the next event, acts on it and asks again, so its policy reads from top to
 * bottom. Signals are blocked and read from a signalfd, so no handler ever runs. libuv would not
 * do: it works through handlers and resets its children's masks and dispositions, while the
 * forwarder must leave a rank's as they are, and a search forks without exec. */
#pragma once

#include <signal.h>

#include "lib/base/text.h"

struct rf_reader {
    const int *descriptor; /* The loop passes over it while it is negative. */
    void (*read)(void *argument);
    void *argument;
};

struct rf_loop {
    sigset_t blocked_before; /* The signals that were blocked before the loop was opened. */
    int signals;
    pid_t last_child;
    size_t reader_count;
    struct rf_reader *readers;
};

/* At most one member is set. With none, a reader has run or the deadline has passed. */
struct rf_event {
    int signal_number;
    pid_t child; /* This one has ended. Unless the caller reaps it, the next call does. */
};

/* A shell ignores SIGINT and SIGQUIT in background commands, which their ranks would inherit, and
 * with SIGCHLD ignored no child's status arrives. A command that starts ranks calls this first. */
void rf_signals_restore_defaults(void);
/* The signals by which a user or Slurm stops a command. Under nohup, SIGHUP is not one. */
sigset_t rf_stop_signals(void);
/* Waits up to `seconds` for one blocked signal alone, and says whether it came. */
bool rf_signal_take(int signal_number, double seconds);
/* Likewise for any stop signal. It returns the one that came, or 0. */
int rf_stop_signal_take(double seconds);

/* Blocks `signals`, which then come as events, and SIGPIPE, so that a closed pipe is an error and
 * not the end. They stay blocked after the loop is closed. */
bool rf_loop_open(struct rf_loop *loop, sigset_t signals, struct rf_message *error);
void rf_loop_close(struct rf_loop *loop);
void rf_loop_add_reader(struct rf_loop *loop, struct rf_reader reader);
/* Runs the readers that have input, and then returns a signal before a child. `deadline` is a time
 * of rf_steady_seconds, or infinite. */
struct rf_event rf_loop_next(struct rf_loop *loop, double deadline);
