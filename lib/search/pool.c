#include "lib/search/pool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/child.h"
#include "lib/base/event_loop.h"
#include "lib/search/halving.h"
#include "lib/search/record_links.h"
#include "lib/search/scheduling.h"
#include "planner/rungs/free_gpus.h"

struct rf_pool rf_pool;
/* In a try's process, this is its own slot. */
static struct rf_slot *latest;

static void count_room(struct rf_search *search)
{
    search->capacity = rf_capacity_of_nodes(search->definition, rf_pool.node_count,
                                            rf_pool.gpus_per_node, rf_pool.free);
}

bool rf_pool_open(struct rf_search *search, struct rf_try_resources all, struct rf_message *error)
{
    uint32_t count = rf_pool.node_count * rf_pool.gpus_per_node;
    atomic_uint *shared = mmap(NULL, count * sizeof(*shared), PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (shared == MAP_FAILED)
        rf_out_of_memory();
    rf_pool.free = rf_allocate(rf_pool.node_count, sizeof(*rf_pool.free));
    for (uint32_t node = 0; node < rf_pool.node_count; node++)
        rf_pool.free[node] = rf_pool.gpus_per_node;
    rf_pool.slots = rf_allocate(count, sizeof(*rf_pool.slots));
    rf_pool.slots_end = rf_pool.slots + count;
    for (uint32_t i = 0; i < count; i++)
        rf_pool.slots[i].starting = &shared[i];
    count_room(search);
    rf_search_open_records(search, all.allocation);
    return rf_set_up_nodes(search, &all, error);
}

struct rf_slot *rf_slot_of(const struct rf_attempt *attempt)
{
    for (struct rf_slot *slot = rf_pool.slots; slot < rf_pool.slots_end; slot++)
        if (slot->attempt == attempt)
            return slot;
    return NULL;
}

bool rf_pool_reserve(struct rf_attempt *attempt)
{
    struct rf_slot *slot = rf_slot_of(NULL);
    bool *taken = rf_allocate(rf_pool.node_count, sizeof(*taken));
    bool fits = slot && rf_free_gpus_take(rf_pool.free, rf_pool.node_count, rf_pool.gpus_per_node,
                                          attempt->world_size, taken);

    if (fits) {
        slot->attempt = attempt;
        slot->gpus = rf_allocate(rf_pool.node_count, sizeof(*slot->gpus));
        slot->placed.nodes = rf_allocate(attempt->world_size, sizeof(*slot->placed.nodes));
        slot->placed.ranks_per_node =
            rf_free_gpus_ranks_per_node(attempt->world_size, rf_pool.gpus_per_node);
        for (uint32_t node = 0; node < rf_pool.node_count; node++)
            if (taken[node])
                slot->placed.nodes[slot->placed.node_count++] = node;
    }
    free(taken);
    return fits;
}

static void release(struct rf_slot *slot)
{
    for (uint32_t piece = 0; piece < slot->placed.node_count; piece++)
        rf_pool.free[slot->placed.nodes[piece]] += slot->placed.ranks_per_node;
    free(slot->placed.nodes);
    free(slot->gpus);
    *slot->starting = 0;
    *slot = (struct rf_slot){.starting = slot->starting, .serial = slot->serial};
}

static void note_ranks_are_up(void)
{
    *latest->starting = 0;
}

/* Runs in the try's process, which must not keep a new controller out of the folder. */
static int run_try(void *argument)
{
    const struct rf_search *search = argument;
    struct rf_try_resources resources;
    struct rf_outcome outcome;

    close(search->controller_lock);
    resources = rf_pool.enter(latest);
    resources.on_up = note_ranks_are_up;
    return rf_run_try(search, latest->attempt, &resources, &outcome) ? EXIT_SUCCESS : EXIT_FAILURE;
}

bool rf_pool_start(struct rf_search *search, struct rf_attempt *attempt, struct rf_message *error)
{
    struct rf_slot *slot = rf_slot_of(attempt);
    sigset_t signals = rf_stop_signals();

    latest = slot;
    *slot->starting = ++slot->serial;
    /* Whatever kills the controller or its group, the child lives to stop the ranks in order. */
    slot->pid = rf_child_start(&(struct rf_child){.function = run_try,
                                                  .argument = search,
                                                  .no_input = true,
                                                  .own_session = true,
                                                  .death_signal = SIGTERM,
                                                  .blocked = &signals});
    if (slot->pid > 0)
        return true;
    rf_message_set(error, "cannot start a process: %s", strerror(errno));
    release(slot);
    return false;
}

bool rf_pool_poll(struct rf_search *search)
{
    static const struct rf_outcome unwritten = {RF_ENDED_BLOCKED, .reason = {RF_UNWRITTEN_REASON}};
    static const struct rf_outcome killed = {RF_ENDED_LOST, .reason = {RF_KILLED_REASON}};
    bool changed = false;
    int status;

    rf_pool.troubled = false;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        for (struct rf_slot *slot = rf_pool.slots; slot < rf_pool.slots_end; slot++) {
            struct rf_outcome outcome;

            if (slot->pid != pid)
                continue;
            if (!rf_outcome_load(search, slot->attempt, &outcome))
                outcome = WIFEXITED(status) ? unwritten : killed;
            rf_pool.troubled |= outcome.ending >= RF_ENDED_LOST;
            rf_search_collect(search, slot->attempt, &outcome);
            release(slot);
            changed = true;
        }
    }
    count_room(search);
    return changed;
}

void rf_pool_stop(struct rf_search *search, bool kills)
{
    (void)search;
    for (const struct rf_slot *slot = rf_pool.slots; slot < rf_pool.slots_end; slot++)
        if (slot->pid > 0)
            kill(slot->pid, kills ? SIGQUIT : SIGTERM);
}
