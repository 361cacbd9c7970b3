#include "lib/launch/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/say.h"
#include "lib/launch/forwarder.h"
#include "lib/launch/processes.h"

/* From the SIGTERM that follows a rank's death to the SIGKILL. */
enum {
    GRACE_MILLISECONDS = 5000
};

struct outcome {
    bool started;
    bool failed;
    int64_t kill_time; /* 0 if none is due */
};

struct supervisor {
    struct rf_world *worlds;
    struct outcome *outcomes;
    uint32_t count;
    uint32_t running;
    uint32_t waves_started;
    bool interrupted;
    bool terminated;
    struct pollfd *watched; /* the signals, then the relays of each process */
    struct rf_relay **relays;
    size_t watched_count;
};

static int64_t now_in_milliseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void fail(struct supervisor *supervisor, uint32_t index, const char *cause)
{
    struct outcome *outcome = &supervisor->outcomes[index];

    if (outcome->failed)
        return;
    outcome->failed = true;
    rf_say("world %u failed: %s", index, cause);
    rf_world_signal(&supervisor->worlds[index], RF_STOP_SIGNAL);
    outcome->kill_time = now_in_milliseconds() + GRACE_MILLISECONDS;
}

static void heed_srun(struct supervisor *supervisor, uint32_t index)
{
    if (supervisor->worlds[index].death.text[0])
        fail(supervisor, index, supervisor->worlds[index].death.text);
}

static void describe_end(const struct rf_world *world, uint32_t process, const siginfo_t *end,
                         struct rf_message *cause)
{
    char who[32];
    struct rf_text text = rf_text_in(who, sizeof(who));

    if (world->starter == RF_START_DIRECTLY)
        rf_text_add(&text, "rank %u", process);
    else
        rf_text_add(&text, "%s", world->processes[0].command.items[0]);
    if (end->si_code == CLD_EXITED)
        rf_message_set(cause, "%s exited with status %d", who, end->si_status);
    else
        rf_message_set(cause, "%s was ended by signal %d (%s)", who, end->si_status,
                       strsignal(end->si_status));
}

static void collect(struct supervisor *supervisor, uint32_t index, uint32_t number)
{
    struct rf_process *process = &supervisor->worlds[index].processes[number];
    struct rf_message cause;
    siginfo_t end = {0};

    if (!process->pid ||
        waitid(P_PID, (id_t)process->pid, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || !end.si_pid)
        return;
    /* Its workers go with it. Until it is reaped, the group's id cannot be another's. */
    if (supervisor->worlds[index].starter == RF_START_DIRECTLY)
        kill(-process->pid, SIGKILL);
    waitpid(process->pid, NULL, 0);
    process->pid = 0;
    supervisor->running--;
    for (int channel = 0; channel < RF_CHANNEL_COUNT; channel++)
        rf_relay_close(&process->relays[channel]);
    heed_srun(supervisor, index);
    if (end.si_code != CLD_EXITED || end.si_status != 0) {
        describe_end(&supervisor->worlds[index], number, &end, &cause);
        fail(supervisor, index, cause.text);
    }
}

static void signal_all(struct supervisor *supervisor, int signal_number)
{
    bool ends = signal_number != SIGUSR1 && signal_number != SIGUSR2 && signal_number != SIGSTOP &&
                signal_number != SIGCONT;

    for (uint32_t i = 0; i < supervisor->count; i++) {
        if (supervisor->outcomes[i].started)
            rf_world_signal(&supervisor->worlds[i], signal_number);
        else if (ends)
            fail(supervisor, i, "it was stopped before it could start");
    }
}

static void handle_signal(struct supervisor *supervisor, int signal_number)
{
    switch (signal_number) {
    case SIGCHLD:
        for (uint32_t i = 0; i < supervisor->count; i++)
            for (uint32_t j = 0; j < supervisor->worlds[i].process_count; j++)
                collect(supervisor, i, j);
        break;
    case SIGPIPE:        /* The relay sees the failed write. */
    case RF_STOP_SIGNAL: /* It is caught only so that the ranks begin with it blocked. */
        break;
    case SIGTERM: /* Slurm may have sent the first to the ranks too. */
        signal_all(supervisor, supervisor->terminated ? SIGTERM : RF_STOP_SIGNAL);
        supervisor->terminated = true;
        break;
    case SIGTSTP:
        signal_all(supervisor, SIGSTOP);
        raise(SIGSTOP);
        signal_all(supervisor, SIGCONT);
        break;
    case RF_KILL_RANKS_SIGNAL:
        signal_all(supervisor, SIGKILL);
        break;
    case SIGINT:
        rf_say(supervisor->interrupted ? "killing the ranks"
                                       : "interrupting the ranks; a second Ctrl-C kills them");
        signal_all(supervisor, supervisor->interrupted ? SIGKILL : SIGINT);
        supervisor->interrupted = true;
        break;
    default:
        signal_all(supervisor, signal_number);
    }
}

/* Returns the milliseconds until the next kill, or -1. */
static int kill_overdue(struct supervisor *supervisor)
{
    int64_t now = now_in_milliseconds(), wait = -1;

    for (uint32_t i = 0; i < supervisor->count; i++) {
        struct outcome *outcome = &supervisor->outcomes[i];

        if (outcome->kill_time && outcome->kill_time <= now) {
            rf_world_signal(&supervisor->worlds[i], SIGKILL);
            outcome->kill_time = 0;
        } else if (outcome->kill_time && (wait < 0 || outcome->kill_time - now < wait)) {
            wait = outcome->kill_time - now;
        }
    }
    return (int)wait;
}

static void watch(struct supervisor *supervisor)
{
    struct signalfd_siginfo received;

    for (size_t i = 1; i < supervisor->watched_count; i++)
        supervisor->watched[i] = (struct pollfd){supervisor->relays[i]->source, POLLIN, 0};
    if (poll(supervisor->watched, supervisor->watched_count, kill_overdue(supervisor)) <= 0)
        return;
    /* Output first: it holds the reports that say where a signal has to go. */
    for (size_t i = 1; i < supervisor->watched_count; i++)
        if (supervisor->watched[i].revents)
            rf_relay_pump(supervisor->relays[i]);
    for (uint32_t i = 0; i < supervisor->count; i++)
        heed_srun(supervisor, i);
    while (read(supervisor->watched[0].fd, &received, sizeof(received)) == sizeof(received))
        handle_signal(supervisor, (int)received.ssi_signo);
}

static int catch_signals(sigset_t *previous)
{
    static const int always[] = {SIGINT,  SIGTERM, SIGQUIT, SIGUSR1,        SIGUSR2,
                                 SIGTSTP, SIGCHLD, SIGPIPE, RF_STOP_SIGNAL, RF_KILL_RANKS_SIGNAL};
    struct sigaction hangup;
    sigset_t caught;

    sigemptyset(&caught);
    for (size_t i = 0; i < RF_COUNT_OF(always); i++)
        sigaddset(&caught, always[i]);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not nohup */
        sigaddset(&caught, SIGHUP);
    /* A shell ignores these in background commands, and the ranks would inherit that. */
    signal(SIGINT, SIG_DFL);
    signal(SIGQUIT, SIG_DFL);
    sigprocmask(SIG_BLOCK, &caught, previous);
    return signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void start(struct supervisor *supervisor, uint32_t index,
                  const struct rf_inheritance *inheritance)
{
    struct rf_world *world = &supervisor->worlds[index];
    struct rf_message error;

    supervisor->outcomes[index].started = true;
    if (!rf_world_start(world, inheritance, &error))
        fail(supervisor, index, error.text);
    for (uint32_t i = 0; i < world->process_count; i++) {
        supervisor->running += world->processes[i].pid != 0;
        for (int channel = 0; channel < RF_CHANNEL_COUNT; channel++)
            if (world->processes[i].relays[channel].source >= 0)
                supervisor->relays[supervisor->watched_count++] =
                    &world->processes[i].relays[channel];
    }
}

static bool is_any_starting(const struct supervisor *supervisor)
{
    bool found = false;

    for (uint32_t i = 0; i < supervisor->count; i++) {
        struct rf_world *world = &supervisor->worlds[i];

        found |= rf_world_is_running(world) && !rf_world_is_up(world);
        if (world->on_up && rf_world_is_up(world)) {
            world->on_up();
            world->on_up = NULL;
        }
    }
    return found;
}

/* No wave is empty, so there are no more of them than worlds. */
static void start_due(struct supervisor *supervisor, const struct rf_inheritance *inheritance)
{
    for (; !is_any_starting(supervisor) && supervisor->waves_started < supervisor->count;
         supervisor->waves_started++)
        for (uint32_t i = 0; i < supervisor->count; i++)
            if (supervisor->worlds[i].waves_before == supervisor->waves_started &&
                !supervisor->outcomes[i].failed)
                start(supervisor, i, inheritance);
}

int rf_supervise(struct rf_world *worlds, uint32_t count, const struct rlimit *open_files)
{
    struct supervisor supervisor = {.worlds = worlds, .count = count, .watched_count = 1};
    struct rf_inheritance inheritance = {.open_files = *open_files};
    int signals = catch_signals(&inheritance.signal_mask);
    size_t slots = 1;
    uint32_t failed = 0;

    if (signals < 0)
        return RF_QUIT(RF_EXIT_FAILED, "cannot watch for signals: %s", strerror(errno));
    for (uint32_t i = 0; i < count; i++)
        slots += RF_CHANNEL_COUNT * (size_t)worlds[i].process_count;
    supervisor.outcomes = rf_allocate(count, sizeof(struct outcome));
    supervisor.relays = rf_allocate(slots, sizeof(struct rf_relay *));
    supervisor.watched = rf_allocate(slots, sizeof(struct pollfd));
    supervisor.watched[0] = (struct pollfd){signals, POLLIN, 0};

    start_due(&supervisor, &inheritance);
    while (supervisor.running) {
        watch(&supervisor);
        start_due(&supervisor, &inheritance);
    }

    for (uint32_t i = 0; i < count; i++)
        failed += supervisor.outcomes[i].failed;
    if (failed && count > 1)
        rf_say("%u of %u worlds failed", failed, count);
    close(signals);
    free(supervisor.watched);
    free(supervisor.relays);
    free(supervisor.outcomes);
    return failed ? RF_EXIT_FAILED : RF_EXIT_DONE;
}
