#include "lib/search/pool.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/child.h"
#include "lib/base/event_loop.h"
#include "lib/search/halving.h"
#include "lib/search/scheduling.h"
#include "planner/rungs/free_gpus.h"

static struct {
    uint32_t node_count;
    uint32_t gpus_per_node;
    uint32_t *whole; /* GPUs of each node */
    uint32_t *free;
    uint32_t slot_count;
    struct rf_slot *slots;
    uint32_t serial;
    atomic_uint *starting; /* For each slot, its serial or 0. The children share this memory. */
    atomic_uint *own;      /* It is a try's own entry in that. */
    struct rf_try_resources (*enter)(const struct rf_slot *slot);
} pool;

void rf_pool_open(struct rf_search *search, uint32_t node_count, uint32_t gpus_per_node,
                  struct rf_try_resources (*enter)(const struct rf_slot *slot))
{
    pool.enter = enter;
    pool.node_count = node_count;
    pool.gpus_per_node = gpus_per_node;
    pool.whole = rf_allocate(node_count, sizeof(uint32_t));
    pool.free = rf_allocate(node_count, sizeof(uint32_t));
    for (uint32_t node = 0; node < node_count; node++)
        pool.whole[node] = pool.free[node] = gpus_per_node;
    pool.slot_count = node_count * gpus_per_node;
    pool.slots = rf_allocate(pool.slot_count, sizeof(*pool.slots));
    for (uint32_t i = 0; i < pool.slot_count; i++) {
        pool.slots[i].nodes = rf_allocate(node_count, sizeof(bool));
        pool.slots[i].gpus = rf_allocate(node_count, sizeof(uint64_t));
    }
    pool.starting = mmap(NULL, pool.slot_count * sizeof(*pool.starting), PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (pool.starting == MAP_FAILED)
        rf_out_of_memory();
    rf_pool_count_room(search);
}

void rf_pool_count_room(struct rf_search *search)
{
    struct rf_capacity *capacity = &search->capacity;

    rf_capacity_of_nodes(search->definition, pool.whole, pool.node_count, pool.gpus_per_node,
                         capacity);
    for (uint32_t i = 0; i < capacity->size_count; i++)
        capacity->sizes[i].room_now = rf_free_gpus_room(
            pool.free, pool.node_count, pool.gpus_per_node, capacity->sizes[i].world_size);
}

/* An aligned run if there is one, as such GPUs tend to share a link; else the first free ones. */
static uint64_t pick_gpus(uint32_t count)
{
    uint64_t run = UINT64_MAX >> (64 - count), picked = 0, taken = 0;

    for (uint32_t i = 0; i < pool.slot_count; i++)
        taken |= pool.slots[i].gpus[0];
    for (uint32_t first = 0; first + count <= pool.gpus_per_node; first += count)
        if (!(taken & run << first))
            return run << first;
    for (uint32_t gpu = 0; (uint32_t)__builtin_popcountll(picked) < count; gpu++)
        picked |= ~taken & UINT64_C(1) << gpu;
    return picked;
}

struct rf_slot *rf_slot_of(const struct rf_attempt *attempt)
{
    for (uint32_t i = 0; i < pool.slot_count; i++)
        if (pool.slots[i].attempt == attempt)
            return &pool.slots[i];
    return NULL;
}

struct rf_slot *rf_pool_next(struct rf_slot *slot)
{
    for (slot = slot ? slot + 1 : pool.slots; slot < pool.slots + pool.slot_count; slot++)
        if (slot->attempt)
            return slot;
    return NULL;
}

bool rf_slot_is_starting(const struct rf_slot *slot)
{
    return pool.starting[slot - pool.slots] == slot->serial;
}

static void note_ranks_are_up(void)
{
    *pool.own = 0;
}

bool rf_pool_reserve(const struct rf_attempt *attempt)
{
    struct rf_slot *slot = rf_slot_of(NULL);

    if (!slot || !rf_free_gpus_take(pool.free, pool.node_count, pool.gpus_per_node,
                                    attempt->world_size, slot->nodes))
        return false;
    slot->attempt = attempt;
    slot->gpus[0] = pool.node_count == 1 ? pick_gpus(attempt->world_size) : 0;
    return true;
}

static void release(struct rf_slot *slot)
{
    uint32_t each = rf_free_gpus_ranks_per_node(slot->attempt->world_size, pool.gpus_per_node);

    for (uint32_t node = 0; node < pool.node_count; node++)
        if (slot->nodes[node])
            pool.free[node] += each;
    memset(slot->gpus, 0, pool.node_count * sizeof(*slot->gpus));
    pool.starting[slot - pool.slots] = 0;
    slot->attempt = NULL;
    slot->pid = 0;
}

/* It runs in the try's process, which must not keep a new controller out of the folder. */
static int run_try(void *argument)
{
    const struct rf_search *search = argument;
    const struct rf_slot *slot = &pool.slots[pool.own - pool.starting];
    struct rf_try_resources resources;
    struct rf_outcome outcome;

    close(search->controller_lock);
    resources = pool.enter(slot);
    resources.on_up = note_ranks_are_up;
    return rf_run_try(search, slot->attempt, &resources, &outcome) ? EXIT_SUCCESS : EXIT_FAILURE;
}

bool rf_pool_start(struct rf_search *search, struct rf_attempt *attempt, struct rf_message *error)
{
    struct rf_slot *slot = rf_slot_of(attempt);
    sigset_t signals = rf_stop_signals();

    pool.own = &pool.starting[slot - pool.slots];
    *pool.own = slot->serial = ++pool.serial;
    /* Whatever kills the controller or its group, the child lives to stop the ranks in order. */
    slot->pid = rf_child_start(&(struct rf_child){.function = run_try,
                                                  .argument = search,
                                                  .no_input = true,
                                                  .own_session = true,
                                                  .death_signal = SIGTERM,
                                                  .blocked = &signals});
    if (slot->pid > 0)
        return true;
    release(slot);
    return RF_FAIL(error, "cannot start a process: %s", strerror(errno));
}

bool rf_pool_poll(struct rf_search *search, bool *troubled)
{
    static const struct rf_outcome unwritten = {.ending = RF_ENDED_BLOCKED,
                                                .reason = {RF_UNWRITTEN_REASON}};
    static const struct rf_outcome killed = {.ending = RF_ENDED_LOST, .reason = {RF_KILLED_REASON}};
    bool changed = false;
    int status;

    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        for (struct rf_slot *slot = pool.slots; slot < pool.slots + pool.slot_count; slot++) {
            struct rf_outcome outcome;
            struct rf_attempt *attempt;

            if (slot->pid != pid)
                continue;
            attempt = rf_attempt_of(search, slot->attempt->candidate, slot->attempt->rung);
            if (!rf_outcome_load(search, attempt, &outcome))
                outcome = WIFEXITED(status) ? unwritten : killed;
            *troubled |= outcome.ending >= RF_ENDED_LOST;
            release(slot);
            rf_search_collect(search, attempt, &outcome);
            changed = true;
        }
    }
    return changed;
}

void rf_pool_stop(struct rf_search *search, bool kills)
{
    (void)search;
    for (uint32_t i = 0; i < pool.slot_count; i++)
        if (pool.slots[i].pid > 0)
            kill(pool.slots[i].pid, kills ? SIGQUIT : SIGTERM);
}
