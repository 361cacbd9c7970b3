#include "lib/search/pool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/child.h"
#include "lib/base/event_loop.h"
#include "lib/search/collect.h"
#include "lib/search/record_links.h"
#include "lib/search/scheduling.h"
#include "lib/search/sharing.h"
#include "lib/search/warm_slots.h"
#include "planner/rungs/free_gpus.h"

/* In a try's process, this is its own slot. */
static struct rf_slot *latest;

static uint32_t count_on(uint32_t node, const char *gpus)
{
    return (uint32_t)__builtin_popcountll(rf_pool.bits_on(node, gpus));
}

static struct rf_capacity capacity_without(enum rf_suspicion least)
{
    uint32_t *usable = rf_allocate(rf_pool.node_count, sizeof(*usable));
    uint32_t *unused = rf_allocate(rf_pool.node_count, sizeof(*unused));
    char *avoided = rf_health_list(rf_pool.search, least);
    struct rf_capacity capacity;

    for (uint32_t node = 0; node < rf_pool.node_count; node++) {
        uint32_t count = rf_min(count_on(node, avoided), rf_pool.gpus_per_node);

        usable[node] = rf_pool.gpus_per_node - count;
        count *= rf_pool.search->definition->per_gpu;
        unused[node] = rf_pool.free[node] - rf_min(rf_pool.free[node], count);
    }
    capacity = rf_capacity_of_nodes(rf_pool.search->definition, rf_pool.node_count,
                                    rf_pool.gpus_per_node, usable, unused);
    free(avoided);
    free(unused);
    free(usable);
    return capacity;
}

static void count_room(struct rf_search *search)
{
    struct rf_capacity clear = capacity_without(RF_GPU_SUSPECT);

    search->largest_retry = clear.size_count ? clear.sizes[clear.size_count - 1].world_size : 0;
    search->capacity = capacity_without(RF_GPU_SET_ASIDE);
    rf_warm_count(&search->capacity);
}

bool rf_pool_open(struct rf_search *search, struct rf_try_resources all, struct rf_message *error)
{
    uint32_t places = rf_pool.gpus_per_node * search->definition->per_gpu;
    uint32_t count = rf_pool.node_count * places;
    atomic_uint *shared = mmap(NULL, count * sizeof(*shared), PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (shared == MAP_FAILED)
        rf_out_of_memory();
    rf_pool.search = search;
    rf_pool.free = rf_allocate(rf_pool.node_count, sizeof(*rf_pool.free));
    for (uint32_t node = 0; node < rf_pool.node_count; node++)
        rf_pool.free[node] = places;
    rf_pool.slots = rf_allocate(count, sizeof(*rf_pool.slots));
    rf_pool.slots_end = rf_pool.slots + count;
    for (uint32_t i = 0; i < count; i++)
        rf_pool.slots[i].starting = &shared[i];
    count_room(search);
    rf_search_open_records(search, all.allocation);
    return rf_set_up_nodes(search, &all, error);
}

static void release(struct rf_slot *slot)
{
    for (uint32_t piece = 0; piece < slot->placed.node_count; piece++)
        rf_pool.free[slot->placed.nodes[piece]] += slot->held;
    free(slot->placed.nodes);
    free(slot->gpus);
    free(slot->avoided);
    *slot->starting = 0;
    *slot = (struct rf_slot){.starting = slot->starting, .serial = slot->serial};
}

/* Takes the slot's GPUs from nodes on which its spare ones make up for those that it avoids. */
static bool take_nodes(struct rf_slot *slot)
{
    struct rf_placed_world *placed = &slot->placed;
    uint32_t *room = rf_allocate(rf_pool.node_count, sizeof(*room));
    bool *taken = rf_allocate(rf_pool.node_count, sizeof(*taken));

    slot->held =
        slot->attempt->alone_size ? rf_pool.gpus_per_node : placed->ranks_per_node + slot->spare;
    for (uint32_t node = 0; node < rf_pool.node_count; node++)
        if (rf_pool.free[node] >= slot->held &&
            (rf_pool.pick || count_on(node, slot->avoided) <= slot->spare))
            room[node] = rf_pool.free[node] - slot->held + placed->ranks_per_node;
    rf_free_gpus_take(room, rf_pool.node_count, rf_pool.gpus_per_node, slot->attempt->world_size,
                      taken);
    for (uint32_t node = 0; node < rf_pool.node_count; node++) {
        if (taken[node]) {
            placed->nodes[placed->node_count++] = node;
            rf_pool.free[node] -= slot->held;
        }
    }
    free(taken);
    free(room);
    return placed->node_count > 0;
}

static bool take_whole_gpus(struct rf_slot *slot)
{
    while (!take_nodes(slot) && slot->placed.ranks_per_node + slot->spare < rf_pool.gpus_per_node)
        slot->spare++;
    return slot->placed.node_count && (!rf_pool.pick || rf_pool.pick(slot));
}

bool rf_pool_reserve(struct rf_attempt *attempt)
{
    struct rf_slot *slot = rf_slot_of(NULL);
    bool is_wary = attempt->crashes && attempt->world_size <= rf_pool.search->largest_retry;
    uint32_t each = rf_free_gpus_ranks_per_node(attempt->world_size, rf_pool.gpus_per_node);
    bool shares = rf_pool.search->definition->per_gpu > 1;

    if (!slot)
        return false;
    slot->attempt = attempt;
    if (!shares && rf_warm_take(slot))
        return true;
    slot->avoided = rf_health_list(rf_pool.search, is_wary ? RF_GPU_SUSPECT : RF_GPU_SET_ASIDE);
    slot->gpus = rf_allocate(rf_pool.node_count, sizeof(*slot->gpus));
    slot->placed.nodes = rf_allocate(attempt->world_size, sizeof(*slot->placed.nodes));
    slot->placed.ranks_per_node = each;
    if (shares ? rf_sharing_place(slot) : take_whole_gpus(slot)) {
        if (!shares || !rf_warm_take(slot))
            rf_warm_end(slot);
        return true;
    }
    release(slot);
    return false;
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

    close(search->controller_lock);
    resources = rf_pool.enter(latest);
    resources.on_up = note_ranks_are_up;
    if (search->definition->per_gpu > 1)
        resources.shared_gpu =
            1 + latest->placed.nodes[0] * rf_pool.gpus_per_node + rf_sharing_part(latest).gpu;
    return rf_warm_run(latest, resources) ? EXIT_SUCCESS : EXIT_FAILURE;
}

bool rf_pool_start(struct rf_search *search, struct rf_attempt *attempt, struct rf_message *error)
{
    struct rf_slot *slot = rf_slot_of(attempt);
    sigset_t signals = rf_stop_signals();

    if (rf_warm_start(slot))
        return true;
    latest = slot;
    *slot->starting = ++slot->serial;
    /* Whatever kills the controller or its group, the child lives to stop the ranks in order. */
    slot->pid = rf_child_start(&(struct rf_child){.function = run_try,
                                                  .argument = search,
                                                  .no_input = true,
                                                  .own_session = true,
                                                  .death_signal = SIGTERM,
                                                  .blocked = &signals});
    if (slot->link)
        close(slot->far_link);
    if (slot->pid > 0)
        return true;
    rf_message_set(error, "cannot start a process: %s", strerror(errno));
    rf_warm_keep(slot, false);
    release(slot);
    return false;
}

/* `status` is that of the try's process, or NULL if that waits for another try. */
static void collect(struct rf_search *search, struct rf_slot *slot, const int *status)
{
    static const struct rf_outcome unwritten = {RF_ENDED_BLOCKED, .reason = {RF_UNWRITTEN_REASON}};
    static const struct rf_outcome killed = {RF_ENDED_LOST, .reason = {RF_KILLED_REASON}};
    struct rf_outcome outcome;

    if (!rf_outcome_load(search, slot->attempt, &outcome))
        outcome = !status || WIFEXITED(*status) ? unwritten : killed;
    rf_pool.troubled |= outcome.ending >= RF_ENDED_LOST;
    rf_search_collect(search, slot->attempt, &outcome);
    rf_warm_keep(slot, !status);
    release(slot);
}

bool rf_pool_poll(struct rf_search *search)
{
    bool changed = false;
    int status;

    rf_pool.troubled = false;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        for (struct rf_slot *slot = rf_pool.slots; slot < rf_pool.slots_end; slot++) {
            if (slot->pid == pid) {
                collect(search, slot, &status);
                changed = true;
            }
        }
    }
    for (struct rf_slot *slot = rf_pool.slots; slot < rf_pool.slots_end; slot++) {
        if (rf_warm_is_waiting(slot)) {
            collect(search, slot, NULL);
            changed = true;
        }
    }
    count_room(search);
    return changed;
}

/* What a displaced try would train no longer counts, and others may wait for its GPUs. */
void rf_pool_settle(struct rf_search *search)
{
    (void)search;
    for (struct rf_slot *slot = rf_pool.slots; slot < rf_pool.slots_end; slot++)
        if (slot->attempt && slot->attempt->is_displaced && slot->pid > 0 && !slot->is_dismissed)
            slot->is_dismissed = kill(slot->pid, SIGTERM) == 0;
}

void rf_pool_stop(struct rf_search *search, bool kills)
{
    (void)search;
    for (const struct rf_slot *slot = rf_pool.slots; slot < rf_pool.slots_end; slot++)
        if (slot->pid > 0)
            kill(slot->pid, kills ? SIGQUIT : SIGTERM);
}
