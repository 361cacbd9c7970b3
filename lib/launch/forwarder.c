#include "lib/launch/forwarder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/launch/recipients.h"
#include "lib/node/witness.h"

enum {
    SHELL_SIGNAL_STATUS = 128
};

/* Also how long a signal may take from one process of a step to the next. */
static const struct timespec pause_time = {0, 250000000};

struct forwarder {
    pid_t parent;
    pid_t command; /* 0 once it has ended */
    pid_t witness;
    int link;
    /* Those that were there before the command: the witness, and under pyxis a stopped process
     * that keeps the image mounted until it is woken. */
    struct rf_descendants bystanders;
    uint64_t received;
    struct rf_recipients recipients; /* of each signal's latest occurrence */
    int status;
    int cause;       /* the signal that ended the command, or 0 */
    bool was_passed; /* The status is now that of a process that outlived the command. */
};

static struct rf_descendants processes_of_rank(const struct forwarder *forwarder)
{
    struct rf_descendants all = rf_descendants_of(getpid());

    rf_descendants_remove(&all, &forwarder->bystanders);
    return all;
}

static void wake(const struct forwarder *forwarder)
{
    struct rf_descendants all = processes_of_rank(forwarder);

    for (size_t i = 0; i < all.count; i++)
        kill(all.items[i].pid, SIGCONT);
    kill(forwarder->witness, SIGCONT);
    free(all.items);
}

static void forget(struct rf_recipients *recipients, size_t index)
{
    recipients->items[index] = recipients->items[--recipients->count];
}

static void forward(struct forwarder *forwarder, int signal_number, bool all_had_it)
{
    struct rf_recipients *recipients = &forwarder->recipients;
    struct rf_descendants all = processes_of_rank(forwarder);
    size_t first;

    for (size_t i = recipients->count; i-- > 0;)
        if (recipients->items[i].signal_number == signal_number)
            forget(recipients, i);
    first = recipients->count;
    forwarder->received |= rf_signal_bit(signal_number);
    rf_recipients_add(recipients, signal_number, &all);
    free(all.items);
    for (size_t i = first; !all_had_it && i < recipients->count; i++)
        if (!recipients->items[i].through_shell)
            kill(recipients->items[i].pid, signal_number);
    /* A container is still being set up. */
    if (!all_had_it && first == recipients->count && forwarder->command)
        kill(forwarder->command, signal_number);
}

static void handle(struct forwarder *forwarder, int signal_number)
{
    if (signal_number == SIGCONT && getppid() != forwarder->parent)
        rf_descendants_signal(getpid(), SIGKILL);
    else if (signal_number == SIGCONT)
        wake(forwarder);
    else if (signal_number == RF_STOP_SIGNAL && !(forwarder->received & rf_signal_bit(SIGTERM)))
        forward(forwarder, SIGTERM, false);
    else if (signal_number > 0 && signal_number != RF_STOP_SIGNAL && signal_number != SIGCHLD)
        forward(forwarder, signal_number,
                rf_witness_saw(forwarder->link, signal_number, forwarder->witness));
}

/* A shell passes a signal on in its exit status. */
static int signal_in(int status)
{
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - SHELL_SIGNAL_STATUS;

    return number > 0 && number < SIGRTMIN && number != SIGKILL ? number : 0;
}

static void note_end_of_command(struct forwarder *forwarder, int status)
{
    sigset_t cause;

    forwarder->command = 0;
    forwarder->status = status;
    forwarder->cause = signal_in(status);
    if (!forwarder->cause || forwarder->received & rf_signal_bit(forwarder->cause))
        return;
    /* A sender that goes through all processes may not have come to this one yet. */
    sigemptyset(&cause);
    sigaddset(&cause, forwarder->cause);
    handle(forwarder, sigtimedwait(&cause, NULL, &pause_time));
}

static bool is_awaited(const struct forwarder *forwarder, pid_t pid)
{
    for (size_t i = 0; i < forwarder->recipients.count; i++)
        if (forwarder->recipients.items[i].pid == pid &&
            forwarder->recipients.items[i].signal_number == forwarder->cause)
            return true;
    return false;
}

/* If a wrapper has died of the signal, the trainer behind it says how the rank has ended. */
static void reap(struct forwarder *forwarder)
{
    int status;

    if (forwarder->command && waitpid(forwarder->command, &status, WNOHANG) > 0)
        note_end_of_command(forwarder, status);
    for (siginfo_t end = {0}; waitid(P_ALL, 0, &end, WEXITED | WNOHANG | WNOWAIT) == 0 &&
                              end.si_pid && end.si_pid != forwarder->command;
         end.si_pid = 0) {
        waitpid(end.si_pid, &status, 0);
        if (is_awaited(forwarder, end.si_pid) && signal_in(status) != forwarder->cause &&
            (!forwarder->was_passed || status != 0)) {
            forwarder->status = status;
            forwarder->was_passed = true;
        }
    }
}

static bool has_survivors(const struct forwarder *forwarder)
{
    struct rf_descendants left =
        forwarder->cause ? rf_descendants_of(getpid()) : (struct rf_descendants){0};
    bool found = false;

    /* Background jobs and nohup's ignore a terminal's signals, and would never end. */
    for (size_t i = 0; i < left.count; i++)
        found |= is_awaited(forwarder, left.items[i].pid) &&
                 !(left.items[i].ignored & rf_signal_bit(forwarder->cause) &
                   (rf_signal_bit(SIGINT) | rf_signal_bit(SIGQUIT) | rf_signal_bit(SIGHUP)));
    free(left.items);
    return found;
}

static _Noreturn void end_like(int status)
{
    sigset_t cause;

    if (WIFEXITED(status))
        _exit(WEXITSTATUS(status));
    prctl(PR_SET_DUMPABLE, 0); /* The rank's core file is the one to keep. */
    signal(WTERMSIG(status), SIG_DFL);
    raise(WTERMSIG(status));
    sigemptyset(&cause);
    sigaddset(&cause, WTERMSIG(status));
    sigprocmask(SIG_UNBLOCK, &cause, NULL);
    _exit(SHELL_SIGNAL_STATUS + WTERMSIG(status));
}

static _Noreturn void run(struct forwarder *forwarder, const sigset_t *all,
                          const char *success_file)
{
    /* Of the signals that could tell of the parent's death, only this wakes a stopped process. */
    prctl(PR_SET_PDEATHSIG, SIGCONT);
    if (getppid() != forwarder->parent)
        handle(forwarder, SIGCONT);
    while (forwarder->command || has_survivors(forwarder)) {
        handle(forwarder, sigtimedwait(all, NULL, forwarder->command ? NULL : &pause_time));
        reap(forwarder);
    }
    if (success_file && forwarder->status == 0)
        close(creat(success_file, 0666));
    close(forwarder->link);
    waitpid(forwarder->witness, NULL, 0);
    end_like(forwarder->status);
}

static bool start_witness(struct forwarder *forwarder)
{
    int link[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) != 0)
        return false;
    forwarder->link = link[0];
    forwarder->witness = fork();
    if (forwarder->witness == 0) {
        close(link[0]);
        rf_witness_serve(link[1]);
        _exit(0);
    }
    close(link[1]);
    return forwarder->witness > 0;
}

int rf_forwarder_start(const char *success_file)
{
    struct forwarder forwarder = {.parent = getppid()};
    pid_t self = getpid();
    sigset_t all, before;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    signal(SIGCHLD, SIG_DFL); /* If it came ignored, the rank's status would be lost. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (!start_witness(&forwarder))
        return errno;
    forwarder.bystanders = rf_descendants_of(self);
    forwarder.command = fork();
    if (forwarder.command < 0)
        return errno;
    if (forwarder.command > 0)
        run(&forwarder, &all, success_file);
    close(forwarder.link);
    free(forwarder.bystanders.items);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != self)
        raise(SIGKILL);
    sigdelset(&before, RF_STOP_SIGNAL);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return 0;
}
