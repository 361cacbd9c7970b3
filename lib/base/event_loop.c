#include "lib/base/event_loop.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/clock.h"

void rf_signals_restore_defaults(void)
{
    signal(SIGINT, SIG_DFL);
    signal(SIGQUIT, SIG_DFL);
    signal(SIGCHLD, SIG_DFL);
}

sigset_t rf_stop_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2};
    struct sigaction hangup;
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t i = 0; i < RF_COUNT_OF(numbers); i++)
        sigaddset(&signals, numbers[i]);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    return signals;
}

static struct timespec timespec_of(double seconds)
{
    return (struct timespec){(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
}

bool rf_signal_take(int signal_number, double seconds)
{
    struct timespec wait = timespec_of(seconds);
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, signal_number);
    return sigtimedwait(&one, NULL, &wait) == signal_number;
}

int rf_stop_signal_take(double seconds)
{
    struct timespec wait = timespec_of(seconds);
    sigset_t signals = rf_stop_signals();
    int number = sigtimedwait(&signals, NULL, &wait);

    return number > 0 ? number : 0;
}

bool rf_loop_open(struct rf_loop *loop, sigset_t signals, struct rf_message *error)
{
    sigaddset(&signals, SIGCHLD);
    *loop = (struct rf_loop){.signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK)};
    if (loop->signals < 0)
        return RF_FAIL(error, "cannot watch for signals: %s", strerror(errno));
    sigaddset(&signals, SIGPIPE);
    sigprocmask(SIG_BLOCK, &signals, &loop->blocked_before);
    return true;
}

void rf_loop_close(struct rf_loop *loop)
{
    if (loop->signals > 0)
        close(loop->signals);
    free(loop->readers);
    *loop = (struct rf_loop){0};
}

void rf_loop_add_reader(struct rf_loop *loop, struct rf_reader reader)
{
    *RF_APPEND(loop->readers, loop->reader_count) = reader;
}

/* The kernel looks through the children from the oldest on. */
static pid_t ended_child(void)
{
    siginfo_t end = {0};

    waitid(P_ALL, 0, &end, WEXITED | WNOHANG | WNOWAIT);
    return end.si_pid;
}

struct rf_event rf_loop_next(struct rf_loop *loop, double deadline)
{
    size_t count = loop->reader_count;
    struct pollfd *polled = rf_allocate(count + 1, sizeof(*polled));
    struct signalfd_siginfo received;
    struct timespec wait;
    pid_t child;

    if (loop->last_child)
        waitpid(loop->last_child, NULL, WNOHANG);
    loop->last_child = 0;
    /* A child that the caller has reaped itself, such as squeue, must not cut the wait short. */
    rf_signal_take(SIGCHLD, 0);
    child = ended_child();
    wait = timespec_of(child ? 0 : fmin(fmax(deadline - rf_steady_seconds(), 0), INT32_MAX));
    for (size_t i = 0; i < count; i++)
        polled[i] = (struct pollfd){*loop->readers[i].descriptor, POLLIN, 0};
    polled[count] = (struct pollfd){loop->signals, POLLIN, 0};
    ppoll(polled, count + 1, &wait, NULL);
    for (size_t i = 0; i < count; i++)
        if (polled[i].revents)
            loop->readers[i].read(loop->readers[i].argument);
    free(polled);
    while (read(loop->signals, &received, sizeof(received)) == sizeof(received))
        if (received.ssi_signo != SIGCHLD)
            return (struct rf_event){.signal_number = (int)received.ssi_signo};
    loop->last_child = child ? child : ended_child();
    return (struct rf_event){.child = loop->last_child};
}
