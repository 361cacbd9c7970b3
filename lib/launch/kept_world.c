#include "lib/launch/kept_world.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/launch/descendants.h"
#include "lib/launch/kept_rank.h"

enum {
    /* A rank says that it stays at the end of each of its outputs, so none has more to come. */
    STAYS_PER_RANK = RF_CHANNEL_COUNT,
    ENDING_SECONDS = 10
};

static void close_orders(struct rf_process *processes, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        if (processes[i].orders)
            close(processes[i].orders);
        processes[i].orders = 0;
    }
}

void rf_world_let_go(const struct rf_world *world)
{
    close_orders(world->processes, world->process_count);
}

void rf_kept_world_take_event(struct rf_world *world, const struct rf_rank_event *event)
{
    if (event->type == RF_RANK_LEAVES) {
        rf_world_let_go(world);
        return;
    }
    world->stays++;
    world->stopped_stays += event->type == RF_RANK_STAYS_STOPPED;
    world->result.failed |= event->status != 0;
    world->cold_seconds = fmax(world->cold_seconds, atof(event->text.text) / 1000);
    /* A stop that has missed a rank may still be on its way, and would hit the next try. */
    if (world->stays == STAYS_PER_RANK * world->launch.world_size && world->was_signalled &&
        world->stopped_stays < world->stays)
        rf_world_let_go(world);
}

bool rf_world_waits(const struct rf_world *world)
{
    return world->stays == STAYS_PER_RANK * world->launch.world_size && world->processes[0].orders;
}

static bool has_lost_process(struct rf_kept_world *kept)
{
    siginfo_t end = {0};
    char byte;

    for (uint32_t i = 0; i < kept->process_count && !end.si_pid; i++)
        waitid(P_PID, (id_t)kept->processes[i].pid, &end, WEXITED | WNOHANG | WNOWAIT);
    /* Whatever srun has to say of a step that waits is bad news. */
    return end.si_pid || read(kept->processes[0].relays[RF_CHANNEL_NEWS].source, &byte, 1) >= 0;
}

bool rf_kept_world_resume(struct rf_run *run, struct rf_world *world)
{
    struct rf_strings variables = {0};
    size_t size;
    char *order;

    if (run->kept && run->kept->processes && has_lost_process(run->kept))
        rf_kept_world_end(run->kept);
    if (!run->kept || !run->kept->processes)
        return false;
    free(world->processes);
    world->processes = run->kept->processes;
    world->is_resumed = true;
    run->kept->processes = NULL;
    for (char **entry = world->environment.items; *entry; entry++)
        if (strncmp(*entry, RF_ORDERED_PREFIX, strlen(RF_ORDERED_PREFIX)) == 0)
            rf_strings_add_copy(&variables, *entry);
    order = rf_order_encode(run->command, variables.items, &size);
    for (uint32_t i = 0; i < world->process_count; i++) {
        struct rf_process *process = &world->processes[i];

        for (int channel = 0; channel < RF_CHANNEL_COUNT; channel++)
            rf_relay_watch(&process->relays[channel], world, &run->loop);
        if (send(process->orders, order, size, MSG_NOSIGNAL | MSG_DONTWAIT) != (ssize_t)size)
            rf_world_let_go(world);
    }
    free(order);
    rf_strings_clear(&variables);
    return true;
}

void rf_kept_world_store(struct rf_run *run)
{
    struct rf_world *world = run->worlds;

    if (!run->kept || !world || !world->processes)
        return;
    if (!rf_world_waits(world)) {
        rf_world_let_go(world);
        return;
    }
    *run->kept = (struct rf_kept_world){world->processes, world->process_count, world->launch.port};
    world->processes = NULL;
}

void rf_kept_world_end(struct rf_kept_world *kept)
{
    double deadline = rf_steady_seconds() + ENDING_SECONDS;

    if (!kept->processes)
        return;
    close_orders(kept->processes, kept->process_count);
    for (uint32_t i = 0; i < kept->process_count; i++) {
        pid_t pid = kept->processes[i].pid;

        while (waitpid(pid, NULL, WNOHANG) == 0) {
            if (rf_steady_seconds() > deadline) { /* srun then ends its step. */
                rf_descendants_signal(pid, SIGTERM);
                kill(pid, SIGTERM);
                break;
            }
            rf_signal_take(SIGCHLD, 0.1);
        }
        for (int channel = 0; channel < RF_CHANNEL_COUNT; channel++) {
            struct rf_relay *relay = &kept->processes[i].relays[channel];

            relay->filter = NULL; /* Their world has gone. */
            relay->tap = NULL;
            rf_relay_close(relay);
        }
    }
    free(kept->processes);
    kept->processes = NULL;
}
