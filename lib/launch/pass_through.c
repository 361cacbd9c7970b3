#include "lib/launch/pass_through.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/base/event_loop.h"
#include "lib/node/procfs.h"

enum {
    MIRROR_MICROSECONDS = 500000
};

static bool is_stopped(pid_t pid)
{
    struct rf_process_status status;

    return rf_proc_status(pid, &status) && status.state == 'T';
}

/* The parent cannot pass SIGSTOP on, so another process has to see that it has stopped. That one
 * continues the command too, in case the parent's SIGCONT has overtaken its own SIGSTOP. */
static _Noreturn void mirror_stops(const struct rf_pass_through *parent)
{
    for (pid_t stopped = 0;; usleep(MIRROR_MICROSECONDS)) {
        bool parent_is_stopped = is_stopped(getppid());

        if (parent_is_stopped && !stopped) {
            stopped = is_stopped(parent->listener.pid) ? -parent->command : parent->command;
            kill(stopped, SIGSTOP);
        } else if (!parent_is_stopped && stopped) {
            if (is_stopped(parent->command))
                kill(stopped, SIGCONT);
            stopped = 0;
        }
    }
}

/* Both sides make the command's group, as either may run first. */
static void give_group(struct rf_pass_through *parent)
{
    setpgid(parent->command, 0);
    if (parent->command == 0)
        return;
    setpgid(parent->outsider.pid, 0);
    parent->mirror = rf_child_fork(SIGKILL);
    if (parent->mirror == 0) {
        setpgid(0, 0);
        mirror_stops(parent);
    }
}

bool rf_pass_through_start(struct rf_pass_through *parent)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &parent->blocked_before);
    /* If it came ignored, the command's status would be lost. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &parent->on_child_before);
    if (!rf_listener_start(&parent->listener) ||
        (parent->gives_group && !rf_listener_start(&parent->outsider)))
        return false;
    parent->command = rf_child_fork(SIGKILL);
    if (parent->command >= 0 && parent->gives_group)
        give_group(parent);
    return parent->command >= 0;
}

void rf_pass_through_restore(const struct rf_pass_through *parent)
{
    rf_signal_take(SIGCHLD, 0); /* of the process that has started the monitor */
    sigaction(SIGCHLD, &parent->on_child_before, NULL);
    sigprocmask(SIG_SETMASK, &parent->blocked_before, NULL);
}

/* Returns if the signal does not end this process. */
static void suffer(int signal_number)
{
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, signal_number);
    signal(signal_number, SIG_DFL);
    raise(signal_number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

static void pass_on(const struct rf_pass_through *parent, const siginfo_t *received)
{
    pid_t group = getpgid(parent->command);
    int number = received->si_signo;

    /* The listener may still be stopped, and a second SIGCONT does no harm. */
    if (number == SIGCONT)
        kill(group == getpgrp() ? parent->command : -group, number);
    else if (!rf_signal_was_broadcast(&parent->listener, number))
        kill(received->si_pid == parent->command ? getppid() : parent->command, number);
    /* A command such as timeout makes a group of its own. Alone, it would have led the terminal's.
     */
    else if (parent->gives_group ? !rf_signal_was_broadcast(&parent->outsider, number)
                                 : received->si_code == SI_KERNEL && group != getpgrp())
        kill(-group, number);
}

int rf_pass_through_wait(struct rf_pass_through *parent)
{
    siginfo_t change, received;
    int stop = 0; /* A command that was stopped alone will be continued alone. */
    sigset_t all;

    sigfillset(&all);
    for (;;) {
        int number;

        change = (siginfo_t){0};
        waitid(P_PID, (id_t)parent->command, &change, WEXITED | WSTOPPED | WNOHANG | WNOWAIT);
        if (change.si_pid && change.si_code != CLD_STOPPED)
            break;
        if (change.si_pid && stop) {
            suffer(stop);
            stop = 0;
        }
        number = sigwaitinfo(&all, &received);
        if (number < 0 || number == SIGCHLD)
            continue;
        pass_on(parent, &received);
        if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU || number == SIGCONT)
            stop = number == SIGCONT ? 0 : number;
        parent->was_told_to_end |= number == SIGTERM || number == SIGINT || number == SIGHUP;
    }
    /* Each helper holds the links of those before it, so the last must end first. */
    if (parent->mirror > 0 && kill(parent->mirror, SIGKILL) == 0)
        rf_child_wait(parent->mirror);
    if (parent->gives_group && kill(parent->outsider.pid, SIGCONT) == 0)
        rf_listener_stop(&parent->outsider);
    kill(parent->listener.pid, SIGCONT);
    rf_listener_stop(&parent->listener);
    return change.si_code == CLD_EXITED ? W_EXITCODE(change.si_status, 0) : change.si_status;
}

_Noreturn void rf_end_like(int status)
{
    if (WIFEXITED(status))
        _exit(WEXITSTATUS(status));
    prctl(PR_SET_DUMPABLE, 0); /* The command's core file is the one to keep. */
    suffer(WTERMSIG(status));
    _exit(128 + WTERMSIG(status)); /* A shell would say it so. */
}
