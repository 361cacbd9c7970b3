#include "lib/launch/supervisor.h"

#include <math.h>

#include "lib/base/clock.h"
#include "lib/launch/forwarder.h"
#include "lib/launch/processes.h"

enum {
    GRACE_SECONDS = 5, /* from the SIGTERM that follows a rank's death to the SIGKILL */
    NEWS_SECONDS = 2   /* by which the news of a rank's start may lag behind the rank */
};

static struct rf_world *end_of(const struct rf_run *run)
{
    return run->worlds + run->request.world_count;
}

static void fail(const struct rf_run *run, struct rf_world *world)
{
    if (world->result.failed)
        return;
    world->result.failed = true;
    run->notify("world %u failed: %s", world->launch.world,
                rf_world_result_describe(&world->result).text);
    rf_world_signal(world, RF_STOP_SIGNAL);
    world->kill_time = rf_steady_seconds() + GRACE_SECONDS;
}

static bool is_any_starting(const struct rf_run *run)
{
    for (const struct rf_world *world = run->worlds; world < end_of(run); world++)
        if (rf_world_is_running(world) && !rf_world_is_up(world))
            return true;
    return false;
}

/* No wave is empty, so there are no more of them than worlds. */
static void start_due(struct rf_run *run)
{
    for (; run->waves_started < run->request.world_count && !is_any_starting(run);
         run->waves_started++)
        for (struct rf_world *world = run->worlds; world < end_of(run); world++)
            if (world->waves_before == run->waves_started && !world->result.failed &&
                !rf_world_start(run, world))
                fail(run, world);
    if (run->on_up && !is_any_starting(run)) {
        run->on_up();
        run->on_up = NULL;
    }
}

bool rf_run_start(struct rf_run *run, sigset_t signals, struct rf_message *error)
{
    run->is_machine_at_fault = !rf_loop_open(&run->loop, signals, error);
    if (!run->is_machine_at_fault)
        start_due(run);
    return !run->is_machine_at_fault;
}

bool rf_run_is_running(const struct rf_run *run)
{
    for (const struct rf_world *world = run->worlds; world < end_of(run); world++)
        if (rf_world_is_running(world))
            return true;
    return false;
}

static void release_signal(struct rf_world *world)
{
    if (world->held_signal)
        rf_world_signal(world, world->held_signal);
    world->held_signal = 0;
}

/* Until its ranks are known to be up, a world can only be ended outright. They may be running
 * already, so a first signal that they could handle waits a little for that news. */
static void pass_signal(struct rf_world *world, int signal_number)
{
    if (rf_world_is_running(world) && !rf_world_is_up(world) && !world->held_until &&
        signal_number != SIGKILL && signal_number != SIGSTOP && signal_number != SIGCONT) {
        world->held_signal = signal_number;
        world->held_until = rf_steady_seconds() + NEWS_SECONDS;
        return;
    }
    release_signal(world);
    rf_world_signal(world, signal_number);
}

static void look_after(const struct rf_run *run, struct rf_world *world, pid_t ended)
{
    for (uint32_t i = 0; ended && i < world->process_count; i++)
        if (world->processes[i].pid == ended && !rf_world_reap(world, &world->processes[i]))
            fail(run, world);
    if (world->srun_complains)
        fail(run, world);
    if (world->held_signal && (rf_world_is_up(world) || world->held_until <= rf_steady_seconds()))
        release_signal(world);
    if (world->kill_time && world->kill_time <= rf_steady_seconds()) {
        rf_world_signal(world, SIGKILL);
        world->kill_time = 0;
    }
}

int rf_run_wait(struct rf_run *run, double deadline)
{
    struct rf_event event;

    for (const struct rf_world *world = run->worlds; world < end_of(run); world++) {
        if (world->kill_time)
            deadline = fmin(deadline, world->kill_time);
        if (world->held_signal)
            deadline = fmin(deadline, world->held_until);
    }
    event = rf_loop_next(&run->loop, deadline);
    for (struct rf_world *world = run->worlds; world < end_of(run); world++)
        look_after(run, world, event.child);
    if (!event.signal_number) /* A signal may call the next wave off, so it goes first. */
        start_due(run);
    return event.signal_number;
}

void rf_run_signal(struct rf_run *run, int signal_number)
{
    bool ends = signal_number != SIGUSR1 && signal_number != SIGUSR2 && signal_number != SIGSTOP &&
                signal_number != SIGCONT;

    for (struct rf_world *world = run->worlds; world < end_of(run); world++) {
        if (world->waves_before < run->waves_started) {
            pass_signal(world, signal_number);
        } else if (ends) {
            rf_message_set(&world->result.start_error, "it was stopped before it could start");
            fail(run, world);
        }
    }
    if (signal_number != SIGSTOP)
        start_due(run);
}

bool rf_run_to_end(struct rf_run *run, struct rf_message *error)
{
    sigset_t signals = rf_stop_signals();
    bool interrupted = false, terminated = false;

    sigaddset(&signals, SIGTSTP);
    sigprocmask(SIG_BLOCK, NULL, &run->blocked);
    if (!rf_run_start(run, signals, error))
        return false;
    while (rf_run_is_running(run)) {
        int received = rf_run_wait(run, INFINITY);

        if (received == SIGTERM) { /* Slurm may have sent the first to the ranks too. */
            rf_run_signal(run, terminated ? SIGTERM : RF_STOP_SIGNAL);
            terminated = true;
        } else if (received == SIGINT) {
            run->notify(interrupted ? "killing the ranks"
                                    : "interrupting the ranks; a second Ctrl-C kills them");
            rf_run_signal(run, interrupted ? SIGKILL : SIGINT);
            interrupted = true;
        } else if (received == SIGTSTP) {
            rf_run_signal(run, SIGSTOP);
            raise(SIGSTOP);
            rf_run_signal(run, SIGCONT);
        } else if (received) {
            rf_run_signal(run, received);
        }
    }
    return true;
}
