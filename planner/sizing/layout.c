#include "planner/sizing/layout.h"

#include "lib/base/arithmetic.h"

struct finder {
    const struct rf_request *request;
    const struct rf_job_flags *job_flags;
    const struct rf_partition *partition;
    uint32_t *effort;
    uint32_t ranks;
    uint32_t min_nodes;
    uint32_t max_nodes;
    uint32_t widest;
    struct rf_layout best; /* has no nodes until one is found */
};

static void set_node_range(struct finder *finder)
{
    const struct rf_job_flags *job_flags = finder->job_flags;
    bool implied = (job_flags->gpus.count && job_flags->gpus_per_node.count) ||
                   (job_flags->tasks && job_flags->tasks_per_node);

    finder->min_nodes = rf_max(rf_max(job_flags->min_nodes, finder->partition->min_nodes), 1);
    finder->max_nodes = rf_min(finder->partition->nodes, finder->ranks);
    if (job_flags->max_nodes)
        finder->max_nodes = rf_min(finder->max_nodes, job_flags->max_nodes);

    finder->widest = finder->partition->gpus_per_node;
    if (job_flags->gpus_per_node.count)
        finder->widest = rf_min(finder->widest, job_flags->gpus_per_node.count);
    if (job_flags->tasks_per_node > 1 && finder->request->world_count == 1)
        finder->widest = rf_min(finder->widest, job_flags->tasks_per_node);
    if (job_flags->tasks_per_node && job_flags->gpus_per_task.count)
        finder->widest = rf_min(
            finder->widest, rf_product(job_flags->tasks_per_node, job_flags->gpus_per_task.count));
    if (job_flags->min_nodes || implied || finder->partition->min_nodes > 1)
        finder->widest = 0;
}

/* The tasks per node that keep every flag of the user's on this grid, or 0 if none do. */
static uint32_t tasks_on(const struct finder *finder, uint32_t nodes, uint32_t gpus)
{
    const struct rf_job_flags *job_flags = finder->job_flags;
    bool one_world = finder->request->world_count == 1;
    uint64_t tasks = one_world ? finder->ranks / nodes : 1;

    if (job_flags->tasks_per_node)
        tasks = job_flags->tasks_per_node;
    else if (job_flags->tasks)
        tasks = job_flags->tasks / nodes;
    else if (job_flags->gpus_per_task.count)
        tasks = gpus / job_flags->gpus_per_task.count;
    else if (job_flags->tasks_per_gpu)
        tasks = (uint64_t)gpus * job_flags->tasks_per_gpu;

    if (tasks > RF_MAX_CPUS_PER_NODE || (job_flags->tasks && tasks * nodes != job_flags->tasks) ||
        (job_flags->gpus.count && (uint64_t)nodes * gpus != job_flags->gpus.count) ||
        (job_flags->gpus_per_task.count && tasks * job_flags->gpus_per_task.count != gpus) ||
        (job_flags->tasks_per_gpu && tasks != (uint64_t)gpus * job_flags->tasks_per_gpu))
        return 0;
    if (one_world && tasks != 1 && tasks * nodes != finder->ranks)
        return 0;
    return (uint32_t)tasks;
}

static bool beats_best(const struct finder *finder, uint32_t nodes, uint32_t gpus)
{
    const struct rf_grid *best = &finder->best.grid;

    if (!best->nodes)
        return true;
    /* An exclusive job holds every GPU of its nodes, whatever it asks for. */
    if (finder->job_flags->exclusive && nodes != best->nodes)
        return nodes < best->nodes;
    if (nodes * gpus != best->nodes * best->gpus_per_node)
        return nodes * gpus < best->nodes * best->gpus_per_node;
    return nodes < best->nodes;
}

/* A single world fills every node of its job alike, so that plain srun can start it. */
static void try_one_world(struct finder *finder, uint32_t gpus)
{
    struct rf_grid whole = {finder->max_nodes, gpus, finder->widest};

    for (uint32_t ranks_per_node = gpus; ranks_per_node > 0; ranks_per_node--) {
        uint32_t nodes = finder->ranks / ranks_per_node, tasks;

        if (!rf_grid_allows(&whole, finder->ranks, ranks_per_node) || nodes < finder->min_nodes)
            continue;
        tasks = tasks_on(finder, nodes, gpus);
        if (tasks && beats_best(finder, nodes, gpus))
            finder->best = (struct rf_layout){{nodes, gpus, finder->widest}, tasks};
    }
}

/* Bisects for the fewest nodes that hold the worlds. The lower bound nearly always does. */
static enum rf_fit fewest_nodes(const struct finder *finder, struct rf_grid *grid)
{
    uint32_t too_few = grid->nodes, enough = finder->max_nodes + 1;
    enum rf_fit fit = rf_placement_search(finder->request, grid, finder->effort, NULL);

    if (fit != RF_DOES_NOT_FIT)
        return fit;
    while (too_few + 1 < enough) {
        if (!beats_best(finder, too_few + 1, grid->gpus_per_node))
            return RF_DOES_NOT_FIT;
        /* If all the nodes do not hold them, one test shows it. */
        grid->nodes = enough > finder->max_nodes ? finder->max_nodes : (too_few + enough) / 2;
        fit = rf_placement_search(finder->request, grid, finder->effort, NULL);
        if (fit != RF_FITS && fit != RF_DOES_NOT_FIT)
            return fit;
        *(fit == RF_FITS ? &enough : &too_few) = grid->nodes;
    }
    grid->nodes = enough;
    return enough > finder->max_nodes ? RF_DOES_NOT_FIT : RF_FITS;
}

/* Adds nodes until the grid keeps the user's flags, for as long as it would be the best. */
static enum rf_fit widen_for_flags(const struct finder *finder, struct rf_grid *grid)
{
    for (; grid->nodes <= finder->max_nodes && beats_best(finder, grid->nodes, grid->gpus_per_node);
         grid->nodes++) {
        if (tasks_on(finder, grid->nodes, grid->gpus_per_node))
            return RF_FITS;
        if (*finder->effort == 0)
            return RF_FIT_OUT_OF_EFFORT;
        --*finder->effort;
    }
    return RF_DOES_NOT_FIT;
}

static enum rf_fit try_several_worlds(struct finder *finder, uint32_t gpus)
{
    struct rf_grid grid = {rf_max(finder->min_nodes, rf_divide_up(finder->ranks, gpus)), gpus,
                           finder->widest};
    enum rf_fit fit = widen_for_flags(finder, &grid);
    uint32_t tested;

    if (fit == RF_FITS)
        fit = fewest_nodes(finder, &grid);
    tested = grid.nodes;
    if (fit == RF_FITS)
        fit = widen_for_flags(finder, &grid);
    if (fit == RF_FITS && grid.nodes != tested)
        fit = rf_placement_search(finder->request, &grid, finder->effort, NULL);
    if (fit == RF_FITS)
        finder->best = (struct rf_layout){grid, tasks_on(finder, grid.nodes, gpus)};
    return fit;
}

enum rf_fit rf_layout_find(const struct rf_request *request, const struct rf_job_flags *job_flags,
                           const struct rf_partition *partition, uint32_t *effort,
                           struct rf_layout *layout)
{
    struct finder finder = {request, job_flags, partition, effort,
                            .ranks = rf_request_ranks(request)};
    enum rf_fit fit = RF_DOES_NOT_FIT;

    for (uint32_t i = 0; i < request->world_count; i++)
        if (request->world_sizes[i] > partition->max_world_size ||
            request->world_sizes[i] % rf_training_replica(&request->training))
            return RF_DOES_NOT_FIT;
    set_node_range(&finder);
    for (uint32_t gpus = partition->gpus_per_node; gpus > 0; gpus--) {
        if (job_flags->gpus_per_node.count && gpus != job_flags->gpus_per_node.count)
            continue;
        if (request->world_count == 1)
            try_one_world(&finder, gpus);
        else
            fit = try_several_worlds(&finder, gpus);
        if (fit == RF_FIT_OUT_OF_MEMORY)
            return fit;
        if (fit == RF_FIT_OUT_OF_EFFORT)
            break;
    }
    *layout = finder.best;
    return finder.best.grid.nodes ? RF_FITS : fit;
}
