#include "planner/ranks/steps.h"

#include <stdlib.h>

#include "lib/base/arithmetic.h"
#include "planner/sizing/sizing.h"

struct node_use {
    uint32_t ranks;
    uint32_t cpus;
};

/* Gives each task of the world one more core, if all its nodes have that to spare. */
static bool grow(const struct rf_placed_world *world, const struct rf_resources *resources,
                 struct node_use *use, struct rf_step *step)
{
    uint32_t more = world->ranks_per_node * resources->cpus_per_core;
    uint32_t reserved = step->cpus_per_task >= step->needed_per_task ? resources->overhead_cpus : 0;

    for (uint32_t piece = 0; piece < world->node_count; piece++) {
        uint32_t node = world->nodes[piece];

        if (use[node].cpus + more + reserved > resources->nodes[node].cpus)
            return false;
    }
    for (uint32_t piece = 0; piece < world->node_count; piece++)
        use[world->nodes[piece]].cpus += more;
    step->cpus_per_task += resources->cpus_per_core;
    return true;
}

/* All worlds rise together, each to the same fraction of its need, until the nodes are full. */
static void share_cpus(uint32_t world_count, const struct rf_placed_world *placement,
                       const struct rf_resources *resources, struct node_use *use,
                       struct rf_step *steps)
{
    uint32_t largest_need = 1, growing = world_count;

    for (uint32_t i = 0; i < world_count; i++)
        largest_need = rf_max(largest_need, steps[i].needed_per_task);
    for (uint64_t level = 1; growing > 0; level++) {
        growing = 0;
        for (uint32_t i = 0; i < world_count; i++) {
            uint32_t due = rf_divide_up(level * steps[i].needed_per_task, largest_need);

            growing +=
                steps[i].cpus_per_task >= due || grow(&placement[i], resources, use, &steps[i]);
        }
    }
}

bool rf_steps_cut(const struct rf_request *request, const struct rf_placed_world *placement,
                  const struct rf_resources *resources, struct rf_step *steps,
                  struct rf_message *error)
{
    struct node_use *use = calloc(resources->node_count, sizeof(*use));
    uint32_t core = resources->cpus_per_core;
    bool fits = true;

    if (!use)
        return RF_FAIL(error, "out of memory");
    for (uint32_t i = 0; i < request->world_count; i++) {
        const struct rf_placed_world *world = &placement[i];

        steps[i] = (struct rf_step){core, rf_size_task(&request->training, world, core)};
        for (uint32_t piece = 0; piece < world->node_count; piece++) {
            use[world->nodes[piece]].ranks += world->ranks_per_node;
            use[world->nodes[piece]].cpus += world->ranks_per_node * core;
        }
    }
    for (uint32_t node = 0; fits && node < resources->node_count; node++)
        if (use[node].cpus > resources->nodes[node].cpus)
            fits = RF_FAIL(error,
                           "the job has %u CPU%s on a node with %u ranks, and each needs a core; "
                           "give the --dp- options to sbatch or salloc, which then size the job",
                           resources->nodes[node].cpus, rf_plural(resources->nodes[node].cpus),
                           use[node].ranks);
    if (fits)
        share_cpus(request->world_count, placement, resources, use, steps);
    free(use);
    return fits;
}

uint64_t rf_steps_take_gpus(struct rf_node_gpus *node, uint32_t count)
{
    uint64_t before = node->free;

    while (count-- > 0)
        node->free &= node->free - 1;
    return before & ~node->free;
}

static bool would_straddle(struct rf_node_gpus node, uint32_t ranks)
{
    uint64_t taken = rf_steps_take_gpus(&node, ranks);
    uint32_t first, last;

    if (!taken || !node.per_socket)
        return false;
    first = (uint32_t)__builtin_ctzll(taken) / node.per_socket;
    last = (uint32_t)(63 - __builtin_clzll(taken)) / node.per_socket;
    return last - first + 1 > rf_divide_up(ranks, node.per_socket);
}

/* The largest world that would lie well goes next, as small ones are needed to fill the gaps. */
static uint32_t merit_of(const struct rf_placed_world *world, const struct rf_node_gpus *nodes)
{
    for (uint32_t piece = 0; piece < world->node_count; piece++)
        if (would_straddle(nodes[world->nodes[piece]], world->ranks_per_node))
            return world->ranks_per_node;
    return RF_MAX_GPUS_PER_NODE + world->ranks_per_node;
}

/* Steps of one size can swap their GPUs with no harm, and so need not wait for each other. */
static uint32_t schedule(const struct rf_placed_world *world, struct rf_node_gpus *nodes)
{
    uint32_t wave = 1;

    for (uint32_t piece = 0; piece < world->node_count; piece++) {
        const struct rf_node_gpus *node = &nodes[world->nodes[piece]];

        wave = rf_max(wave, node->wave + (node->ranks != world->ranks_per_node));
    }
    for (uint32_t piece = 0; piece < world->node_count; piece++) {
        struct rf_node_gpus *node = &nodes[world->nodes[piece]];

        rf_steps_take_gpus(node, world->ranks_per_node);
        node->wave = wave;
        node->ranks = world->ranks_per_node;
    }
    return wave;
}

void rf_steps_schedule(const struct rf_placed_world *worlds, uint32_t count,
                       struct rf_node_gpus *nodes, uint32_t *waves)
{
    for (uint32_t i = 0; i < count; i++)
        waves[i] = 0;
    for (uint32_t left = count; left > 0; left--) {
        uint32_t best = 0, best_merit = 0;

        for (uint32_t i = 0; i < count; i++) {
            uint32_t merit = waves[i] ? 0 : merit_of(&worlds[i], nodes);

            if (merit > best_merit) {
                best = i;
                best_merit = merit;
            }
        }
        waves[best] = schedule(&worlds[best], nodes);
    }
}
