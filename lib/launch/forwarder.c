#include "lib/launch/forwarder.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/event_loop.h"
#include "lib/base/path.h"
#include "lib/base/read_file.h"
#include "lib/launch/broadcast.h"
#include "lib/launch/pass_through.h"
#include "lib/launch/rank_event.h"
#include "lib/launch/rank_gpu.h"
#include "lib/launch/recipients.h"
#include "lib/node/cgroup.h"
#include "lib/node/environment.h"
#include "lib/node/process.h"

/* This is also how long a signal may take from one process of a step to the next. */
#define PAUSE_SECONDS 0.25

/* The rank's events go to this descriptor. */
static int events = STDERR_FILENO;

struct forwarder {
    struct rf_monitor *monitor;
    struct rf_kept_rank *kept;
    bool is_step;
    pid_t parent;
    pid_t command; /* 0 once it has ended */
    struct rf_listener listener;
    /* Those that were there before the command: the listener, and under pyxis a stopped process
     * that keeps the image mounted until it is woken. */
    struct rf_descendants bystanders;
    uint64_t received;
    bool was_stopped;                      /* by RF_STOP_SIGNAL */
    struct rf_recipients recipients[NSIG]; /* of each signal's latest occurrence */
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
    kill(forwarder->listener.pid, SIGCONT);
    free(all.items);
}

static void forward(struct forwarder *forwarder, int signal_number, bool all_had_it)
{
    struct rf_recipients *recipients = &forwarder->recipients[signal_number];
    struct rf_descendants all = processes_of_rank(forwarder);

    forwarder->received |= rf_signal_bit(signal_number);
    free(recipients->items);
    *recipients = rf_recipients_among(&all, signal_number);
    free(all.items);
    for (size_t i = 0; !all_had_it && i < recipients->count; i++)
        if (!recipients->items[i].through_shell)
            kill(recipients->items[i].pid, signal_number);
    /* A container is still being set up. */
    if (!all_had_it && !recipients->count && forwarder->command)
        kill(forwarder->command, signal_number);
}

static void handle(struct forwarder *forwarder, int signal_number)
{
    forwarder->was_stopped |= signal_number == RF_STOP_SIGNAL;
    if (signal_number == SIGCONT && getppid() != forwarder->parent)
        rf_descendants_signal(getpid(), SIGKILL);
    else if (signal_number == SIGCONT)
        wake(forwarder);
    else if (signal_number == RF_STOP_SIGNAL && !(forwarder->received & rf_signal_bit(SIGTERM)))
        forward(forwarder, SIGTERM, false);
    else if (signal_number != RF_STOP_SIGNAL)
        forward(forwarder, signal_number,
                rf_signal_was_broadcast(&forwarder->listener, signal_number));
}

/* Returns NULL unless the signal that ended the command was for that process too. */
static const struct rf_recipient *find_awaited(const struct forwarder *forwarder, pid_t pid)
{
    const struct rf_recipients *recipients = &forwarder->recipients[forwarder->cause];

    for (size_t i = 0; i < recipients->count; i++)
        if (recipients->items[i].pid == pid)
            return &recipients->items[i];
    return NULL;
}

/* It leaves the zombie as it is. */
static struct rf_task_end end_of_command(const struct forwarder *forwarder)
{
    uint64_t stops = rf_signal_bit(SIGTERM) | rf_signal_bit(SIGINT) | rf_signal_bit(SIGHUP);
    siginfo_t end = {0};

    waitid(P_PID, (id_t)forwarder->command, &end, WEXITED | WNOWAIT);
    return (struct rf_task_end){.status = end.si_code == CLD_EXITED ? W_EXITCODE(end.si_status, 0)
                                                                    : end.si_status,
                                .was_stopped = (forwarder->received & stops) != 0};
}

/* If a wrapper has died of the signal, the trainer behind it says how the rank has ended. A
 * process that could not have survived the signal says nothing, as it had ended before. */
static void reap(struct forwarder *forwarder, pid_t child)
{
    const struct rf_monitor *monitor = forwarder->monitor;
    const struct rf_recipient *awaited = find_awaited(forwarder, child);
    int status, cause;

    /* The monitor takes its last sample of the zombie. */
    if (child == forwarder->command && monitor->command)
        rf_monitor_report_end(monitor, end_of_command(forwarder), RF_LAST_SAMPLE_SECONDS);
    status = rf_child_wait(child);
    cause = rf_signal_in_status(status);
    if (child == forwarder->command) {
        forwarder->command = 0;
        forwarder->status = status;
        forwarder->cause = cause == SIGKILL || cause == SIGCHLD ? 0 : cause;
        /* A sender that goes through all processes may not have come to this one yet. */
        if (forwarder->cause && !(forwarder->received & rf_signal_bit(cause)) &&
            rf_signal_take(cause, PAUSE_SECONDS))
            handle(forwarder, cause);
    } else if (awaited && awaited->can_survive && cause != forwarder->cause &&
               (!forwarder->was_passed || status != 0)) {
        forwarder->status = status;
        forwarder->was_passed = true;
    }
}

static bool has_survivors(const struct forwarder *forwarder)
{
    struct rf_descendants left =
        forwarder->cause ? rf_descendants_of(getpid()) : (struct rf_descendants){0};
    bool found = false;

    /* Background jobs and nohup's ignore a terminal's signals, and would never end. */
    for (size_t i = 0; i < left.count; i++)
        found |= find_awaited(forwarder, left.items[i].pid) &&
                 !(left.items[i].ignored & rf_signal_bit(forwarder->cause) &
                   (rf_signal_bit(SIGINT) | rf_signal_bit(SIGQUIT) | rf_signal_bit(SIGHUP)));
    free(left.items);
    return found;
}

/* The cgroup of the world's own step tells its processes from its neighbours'. Without one, only
 * the count of the whole node is known. */
static double count_memory_kills(bool is_step, enum rf_memory_kill *where)
{
    struct rf_cgroup cgroup;
    char listing[4096];
    double count;

    rf_proc_read(getpid(), 0, "cgroup", listing, sizeof(listing));
    rf_cgroup_find(&cgroup, listing, "/sys/fs/cgroup", rf_count_in_environment("SLURM_JOB_ID"));
    count = is_step ? rf_cgroup_oom_kills(&cgroup, cgroup.step.text) : NAN;
    *where = isnan(count) ? RF_MEMORY_KILL_ON_NODE : RF_MEMORY_KILL_IN_STEP;
    return isnan(count) ? fmax(rf_node_oom_kills(), 0) : count;
}

static bool was_asked_to_stop(const struct forwarder *forwarder)
{
    return forwarder->received & (rf_signal_bit(SIGTERM) | rf_signal_bit(SIGINT) |
                                  rf_signal_bit(SIGUSR1) | rf_signal_bit(SIGUSR2));
}

/* A rank that has failed unasked ends, so that Slurm tells of it as of any other. Slurm would also
 * hold a kill for memory against the step's later tries. */
static void stay_if_fit(const struct forwarder *forwarder, uint32_t rank, bool had_memory_kill)
{
    struct rf_rank_event event = {RF_RANK_LEAVES, rank, .status = (uint32_t)forwarder->status};

    if ((forwarder->status == 0 || forwarder->was_stopped) && !had_memory_kill &&
        rf_kept_rank_can_stay(forwarder->kept))
        event.type = forwarder->was_stopped ? RF_RANK_STAYS_STOPPED : RF_RANK_STAYS;
    event.text = rf_message_of("%u", forwarder->kept->snapshot.cold_milliseconds);
    rf_rank_event_send(events, &event);
    if (event.type == RF_RANK_LEAVES)
        return;
    rf_rank_event_send(STDOUT_FILENO, &event);
    rf_rank_event_send(STDERR_FILENO, &event);
    rf_kept_rank_go_on(forwarder->kept, events);
}

static _Noreturn void run(struct forwarder *forwarder, struct rf_loop *loop, uint32_t rank)
{
    const char *successes = getenv(RF_SUCCESSES_VARIABLE);
    struct rf_rank_event failure = {.type = RF_RANK_FAILED, .rank = rank};
    enum rf_memory_kill where;
    double memory_kills = count_memory_kills(forwarder->is_step, &where);

    /* Of the signals that could tell of the parent's death, only this wakes a stopped process. */
    prctl(PR_SET_PDEATHSIG, SIGCONT);
    if (getppid() != forwarder->parent)
        handle(forwarder, SIGCONT);
    while (forwarder->command || has_survivors(forwarder)) {
        struct rf_event event =
            rf_loop_next(loop, forwarder->command ? INFINITY : rf_steady_seconds() + PAUSE_SECONDS);

        if (event.signal_number)
            handle(forwarder, event.signal_number);
        else if (event.child)
            reap(forwarder, event.child);
    }
    if (count_memory_kills(forwarder->is_step, &where) > memory_kills)
        failure.memory_kill = where;
    if (forwarder->status != 0) {
        failure.status = (uint32_t)forwarder->status;
        rf_rank_event_send(events, &failure);
    } else if (successes) {
        if (was_asked_to_stop(forwarder))
            close(creat(rf_path_of("%s/" RF_SIGNALLED, successes).text, 0666));
        close(creat(rf_path_of("%s/%u", successes, rank).text, 0666));
    }
    rf_listener_stop(&forwarder->listener);
    if (forwarder->kept)
        stay_if_fit(forwarder, rank, failure.memory_kill == RF_MEMORY_KILL_IN_STEP);
    rf_end_like(forwarder->status);
}

static pid_t start_kept(struct forwarder *forwarder, const struct rf_rank_event *start)
{
    struct rf_strings environment = rf_env_copy(NULL);
    char unused[PATH_MAX];
    bool is_warm;
    pid_t pid;

    rf_env_unset(&environment, RF_SUCCESSES_VARIABLE);
    rf_env_unset(&environment, RF_EVENTS_VARIABLE);
    pid = rf_snapshot_fork(&forwarder->kept->snapshot, forwarder->kept->command, &environment,
                           &is_warm);
    rf_strings_clear(&environment);
    if (pid == 0) /* Our input has the orders. */
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    if (!is_warm)
        return pid;
    rf_rank_event_send(events, start);
    forwarder->monitor->child = pid;
    if (forwarder->monitor->command)
        rf_monitor_join(forwarder->monitor, environ, unused);
    return pid;
}

static bool tell_of_failed_fork(const struct rf_message *error)
{
    rf_rank_event_send(events, &(struct rf_rank_event){RF_RANK_CANNOT_FORK, .text = *error});
    return false;
}

bool rf_forwarder_start(uint32_t rank, uint32_t local_rank, bool is_step,
                        struct rf_monitor *monitor, struct rf_kept_rank *kept,
                        struct rf_message *error)
{
    struct forwarder forwarder = {monitor, kept, is_step, .parent = getppid(), .command = -1};
    struct rf_rank_event start = {RF_RANK_STARTED, rank, (uint32_t)getpid(),
                                  .step_id = rf_count_in_environment("SLURM_STEP_ID"),
                                  .text = rf_rank_gpu_name(is_step, local_rank)};
    struct rf_loop loop;
    sigset_t all;

    if (getenv(RF_EVENTS_VARIABLE)) {
        events = (int)rf_count_in_environment(RF_EVENTS_VARIABLE);
        fcntl(events, F_SETFD, FD_CLOEXEC);
    }
    sigfillset(&all);
    if (!rf_loop_open(&loop, all, error))
        return tell_of_failed_fork(error);
    signal(SIGCHLD, SIG_DFL); /* If it came ignored, the rank's status would be lost. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (rf_listener_start(&forwarder.listener)) {
        forwarder.bystanders = rf_descendants_of(getpid());
        forwarder.command = kept ? start_kept(&forwarder, &start) : rf_child_fork(SIGKILL);
    }
    if (forwarder.command < 0) {
        rf_message_set(error, "cannot start a process: %s", strerror(errno));
        return tell_of_failed_fork(error);
    }
    if (forwarder.command > 0)
        run(&forwarder, &loop, rank);
    close(forwarder.listener.link);
    free(forwarder.bystanders.items);
    unsetenv(RF_SUCCESSES_VARIABLE);
    unsetenv(RF_EVENTS_VARIABLE);
    sigdelset(&loop.blocked_before, RF_STOP_SIGNAL);
    sigprocmask(SIG_SETMASK, &loop.blocked_before, NULL);
    rf_loop_close(&loop);
    rf_rank_event_send(events, &start);
    return true;
}

void rf_forwarder_cannot_start(const struct rf_message *error)
{
    rf_rank_event_send(events, &(struct rf_rank_event){RF_RANK_CANNOT_START, .text = *error});
}
