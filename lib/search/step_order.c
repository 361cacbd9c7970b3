#include "lib/search/step_order.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "lib/base/allocate.h"
#include "lib/base/event_loop.h"
#include "planner/rungs/free_gpus.h"

static uint32_t ranks_per_node(const struct rf_slot *slot, const struct rf_allocation *job)
{
    return rf_free_gpus_ranks_per_node(slot->attempt->world_size, job->gpus_per_node);
}

static void find_free_gpus(const struct rf_allocation *job, struct rf_node_gpus *nodes)
{
    memcpy(nodes, job->gpus, job->node_count * sizeof(*nodes));
    for (struct rf_slot *slot = rf_pool_next(NULL); slot; slot = rf_pool_next(slot))
        for (uint32_t node = 0; slot->pid && node < job->node_count; node++)
            nodes[node].free &= ~slot->gpus[node];
}

static struct rf_placed_world place_of(const struct rf_slot *slot, const struct rf_allocation *job)
{
    struct rf_placed_world world = {0, ranks_per_node(slot, job),
                                    rf_allocate(job->node_count, sizeof(uint32_t))};

    for (uint32_t node = 0; node < job->node_count; node++)
        if (slot->nodes[node])
            world.nodes[world.node_count++] = node;
    return world;
}

void rf_step_order_arrange(const struct rf_search *search, const struct rf_allocation *job,
                           size_t *chosen, size_t count)
{
    struct rf_node_gpus *nodes = rf_allocate(job->node_count, sizeof(*nodes));
    struct rf_placed_world *worlds = rf_allocate(count, sizeof(*worlds));
    uint32_t *waves = rf_allocate(count, sizeof(*waves));
    size_t *given = memcpy(rf_allocate(count, sizeof(*given)), chosen, count * sizeof(*given));

    for (size_t i = 0; i < count; i++)
        worlds[i] = place_of(rf_slot_of(&search->attempts[given[i]]), job);
    find_free_gpus(job, nodes);
    rf_steps_schedule(worlds, (uint32_t)count, nodes, waves);
    find_free_gpus(job, nodes);
    for (size_t wave = 1, next = 0; next < count; wave++) {
        for (size_t i = 0; i < count; i++) {
            if (waves[i] != wave)
                continue;
            chosen[next++] = given[i];
            for (uint32_t piece = 0; piece < worlds[i].node_count; piece++)
                rf_slot_of(&search->attempts[given[i]])->gpus[worlds[i].nodes[piece]] =
                    rf_steps_take_gpus(&nodes[worlds[i].nodes[piece]], worlds[i].ranks_per_node);
            free(worlds[i].nodes);
        }
    }
    free(given);
    free(waves);
    free(worlds);
    free(nodes);
}

/* Steps of one size can swap their GPUs with no harm. */
static bool competes(const struct rf_slot *one, const struct rf_slot *other,
                     const struct rf_allocation *job)
{
    bool share_a_node = false;

    for (uint32_t node = 0; node < job->node_count; node++)
        share_a_node |= one->nodes[node] && other->nodes[node];
    return share_a_node && ranks_per_node(one, job) != ranks_per_node(other, job);
}

static bool is_to_stop(void)
{
    sigset_t pending, stopping = rf_stop_signals();

    sigpending(&pending);
    sigandset(&pending, &pending, &stopping);
    return !sigisemptyset(&pending);
}

void rf_step_order_await(const struct rf_slot *slot, const struct rf_allocation *job)
{
    /* This process's copy of the table has the ids of the tries that were started before it. */
    for (struct rf_slot *other = rf_pool_next(NULL); other; other = rf_pool_next(other))
        if (other->pid && competes(slot, other, job))
            while (rf_slot_is_starting(other) && !is_to_stop())
                nanosleep(&(struct timespec){0, 20000000}, NULL);
}
