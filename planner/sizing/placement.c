/* This is bin packing. Nodes with the same number of free GPUs are interchangeable, so the search
 * keeps only how many there are of each, and a step costs the same on any size of cluster. */
#include "planner/sizing/placement.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/arithmetic.h"

enum {
    SPARE_STEPS = 4000
};

/* One level of the search: a world, and where it is being tried. */
struct level {
    uint32_t world;
    uint32_t size;
    uint32_t least_pieces_after; /* the fewest that the later levels can add */
    uint32_t pieces_before;
    uint32_t ranks_per_node; /* 0 before the first try */
    uint32_t best_ranks_per_node;
    uint32_t *take; /* [f]: how many of its nodes had f GPUs free */
    uint32_t *best_take;
};

struct search {
    const struct rf_grid *grid;
    uint32_t nodes_with_free[RF_MAX_GPUS_PER_NODE + 1];
    uint32_t best_pieces;
    uint32_t level_count;
    struct level *levels; /* followed by their rows of `take` and `best_take` */
    uint32_t effort;
};

bool rf_grid_allows(const struct rf_grid *grid, uint32_t world_size, uint32_t ranks_per_node)
{
    if (ranks_per_node == 0 || ranks_per_node > grid->gpus_per_node || world_size % ranks_per_node)
        return false;
    if (world_size / ranks_per_node > grid->nodes)
        return false;
    return !grid->widest ||
           world_size / ranks_per_node <= rf_divide_up(world_size, grid->widest) + 1;
}

/* The largest allowed count below `limit`, or 0. */
static uint32_t next_ranks_per_node(const struct rf_grid *grid, uint32_t size, uint32_t limit)
{
    while (--limit > 0 && !rf_grid_allows(grid, size, limit))
        continue;
    return limit;
}

/* Takes the fullest nodes first, which keeps whole nodes for later worlds. */
static bool take_tightest(const struct search *search, uint32_t *take, uint32_t least_free,
                          uint32_t count)
{
    for (uint32_t gpus = least_free; gpus <= search->grid->gpus_per_node; gpus++) {
        take[gpus] = rf_min(count, search->nodes_with_free[gpus]);
        count -= take[gpus];
    }
    return count == 0;
}

/* Trades one node for an emptier one; repeated, this visits every choice of nodes. */
static bool take_next(const struct search *search, struct level *level)
{
    uint32_t taken_above = 0, nodes_above = 0;

    for (uint32_t gpus = search->grid->gpus_per_node; gpus >= level->ranks_per_node; gpus--) {
        if (level->take[gpus] && nodes_above > taken_above) {
            level->take[gpus]--;
            return take_tightest(search, level->take, gpus + 1, taken_above + 1);
        }
        taken_above += level->take[gpus];
        nodes_above += search->nodes_with_free[gpus];
    }
    return false;
}

static void occupy(struct search *search, const struct level *level, bool undo)
{
    for (uint32_t gpus = level->ranks_per_node; gpus <= search->grid->gpus_per_node; gpus++) {
        uint32_t left = gpus - level->ranks_per_node;

        search->nodes_with_free[undo ? left : gpus] -= level->take[gpus];
        search->nodes_with_free[undo ? gpus : left] += level->take[gpus];
    }
}

static uint32_t pieces_of(const struct level *level, uint32_t ranks_per_node)
{
    return rf_divide_up(level->size, ranks_per_node);
}

/* Moves a level to its next try that could beat the best so far. False when there is none. */
static bool advance(struct search *search, struct level *level)
{
    const struct rf_grid *grid = search->grid;
    uint32_t others = level->pieces_before + level->least_pieces_after;
    bool found = false;

    if (level->ranks_per_node) {
        occupy(search, level, true);
        found = take_next(search, level);
    }
    while (!found) {
        uint32_t limit = level->ranks_per_node ? level->ranks_per_node : grid->gpus_per_node + 1;

        level->ranks_per_node = next_ranks_per_node(grid, level->size, limit);
        if (!level->ranks_per_node)
            return false;
        found = take_tightest(search, level->take, level->ranks_per_node,
                              pieces_of(level, level->ranks_per_node));
    }
    if (others + pieces_of(level, level->ranks_per_node) >= search->best_pieces) {
        level->ranks_per_node = 0;
        return false;
    }
    occupy(search, level, false);
    return true;
}

static void keep_as_best(struct search *search, uint32_t pieces)
{
    search->best_pieces = pieces;
    for (uint32_t i = 0; i < search->level_count; i++) {
        struct level *level = &search->levels[i];

        level->best_ranks_per_node = level->ranks_per_node;
        memcpy(level->best_take, level->take, (search->grid->gpus_per_node + 1) * sizeof(uint32_t));
    }
}

static bool spend(struct search *search, uint32_t steps)
{
    search->effort -= rf_min(search->effort, steps * (search->grid->gpus_per_node + 1));
    return search->effort > 0;
}

/* A loop, not recursion: slurmctld's threads have small stacks. */
static void explore(struct search *search, uint32_t good_enough)
{
    uint32_t depth = 0;

    for (uint32_t steps = 2 * search->level_count + SPARE_STEPS; steps > 0; steps--) {
        struct level *level = &search->levels[depth];
        uint32_t pieces;

        if (!spend(search, 1))
            return;
        if (!advance(search, level)) {
            if (depth-- == 0)
                return;
            continue;
        }
        pieces = level->pieces_before + pieces_of(level, level->ranks_per_node);
        if (depth + 1 < search->level_count) {
            search->levels[++depth].pieces_before = pieces;
            continue;
        }
        keep_as_best(search, pieces);
        if (pieces <= good_enough)
            return;
    }
}

static int larger_world_first(const void *a, const void *b)
{
    const struct level *left = a, *right = b;

    if (left->size != right->size)
        return left->size > right->size ? -1 : 1;
    return left->world < right->world ? -1 : 1;
}

static int ascending(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;

    return (left > right) - (left < right);
}

/* Returns the fewest pieces that any placement can have, or 0 if some world fits nowhere. */
static uint32_t prepare_levels(struct search *search, const struct rf_request *request)
{
    uint32_t *takes = (uint32_t *)(search->levels + search->level_count);
    uint32_t row = search->grid->gpus_per_node + 1, least_pieces = 0;

    for (uint32_t i = 0; i < search->level_count; i++)
        search->levels[i] = (struct level){.world = i, .size = request->world_sizes[i]};
    qsort(search->levels, search->level_count, sizeof(struct level), larger_world_first);
    for (uint32_t i = search->level_count; i-- > 0;) {
        struct level *level = &search->levels[i];
        uint32_t ranks_per_node = next_ranks_per_node(search->grid, level->size, row);

        if (!ranks_per_node)
            return 0;
        level->take = takes + (size_t)2 * i * row;
        level->best_take = level->take + row;
        level->least_pieces_after = least_pieces;
        least_pieces += pieces_of(level, ranks_per_node);
    }
    return least_pieces;
}

/* Replays the best counts on numbered nodes, kept in one stack per number of free GPUs. Returns the
 * placement, or NULL if memory is out. */
static struct rf_placed_world *name_nodes(const struct search *search)
{
    const struct rf_grid *grid = search->grid;
    struct rf_placed_world *placement =
        calloc(1, search->level_count * sizeof(*placement) +
                      ((size_t)search->best_pieces + grid->nodes) * sizeof(uint32_t));
    uint32_t top[RF_MAX_GPUS_PER_NODE + 1] = {0}, *next_free, *below;

    if (!placement)
        return NULL;
    next_free = (uint32_t *)(placement + search->level_count);
    below = next_free + search->best_pieces;
    for (uint32_t node = 0; node < grid->nodes; node++)
        below[node] = node + 1;
    for (uint32_t i = 0; i < search->level_count; i++) {
        const struct level *level = &search->levels[i];
        struct rf_placed_world *world = &placement[level->world];

        *world = (struct rf_placed_world){0, level->best_ranks_per_node, next_free};
        for (uint32_t gpus = world->ranks_per_node; gpus <= grid->gpus_per_node; gpus++) {
            for (uint32_t n = 0; n < level->best_take[gpus]; n++) {
                uint32_t node = top[gpus], left = gpus - world->ranks_per_node;

                top[gpus] = below[node];
                below[node] = top[left];
                top[left] = node;
                world->nodes[world->node_count++] = node;
            }
        }
        qsort(world->nodes, world->node_count, sizeof(uint32_t), ascending);
        next_free += world->node_count;
    }
    return placement;
}

enum rf_fit rf_placement_search(const struct rf_request *request, const struct rf_grid *grid,
                                uint32_t *effort, struct rf_placed_world **placement)
{
    struct search search = {grid, {0}, UINT32_MAX, request->world_count, NULL, *effort};
    uint32_t least_pieces = 0;

    if (request->world_count == 0 || grid->gpus_per_node > RF_MAX_GPUS_PER_NODE ||
        (uint64_t)grid->nodes * grid->gpus_per_node < rf_request_ranks(request))
        return RF_DOES_NOT_FIT;
    search.nodes_with_free[grid->gpus_per_node] = grid->nodes;
    search.levels = calloc(search.level_count,
                           sizeof(struct level) + sizeof(uint32_t) * 2 * (grid->gpus_per_node + 1));
    if (!search.levels)
        return RF_FIT_OUT_OF_MEMORY;

    if (spend(&search, search.level_count))
        least_pieces = prepare_levels(&search, request);
    if (least_pieces)
        explore(&search, placement ? least_pieces : UINT32_MAX);
    if (placement && search.best_pieces != UINT32_MAX)
        *placement = name_nodes(&search);
    free(search.levels);
    *effort = search.effort;
    if (search.best_pieces == UINT32_MAX)
        return search.effort ? RF_DOES_NOT_FIT : RF_FIT_OUT_OF_EFFORT;
    return !placement || *placement ? RF_FITS : RF_FIT_OUT_OF_MEMORY;
}
