#include "lib/launch/pass_through.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/base/event_loop.h"

bool rf_pass_through_start(struct rf_pass_through *parent)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &parent->blocked_before);
    /* If it came ignored, the command's status would be lost. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &parent->on_child_before);
    parent->command = rf_listener_start(&parent->listener) ? rf_child_fork(SIGKILL) : -1;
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
    else if (received->si_code == SI_KERNEL && group != getpgrp())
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
