/* This places the worlds of a plan that has its layout. */
#include "planner/sizing/plan_placement.h"

#include <stdlib.h>

#include "lib/base/arithmetic.h"

enum {
    EVENING_TRIES = 3
};

static uint32_t pieces_of(const struct rf_request *request, const struct rf_placed_world *placement)
{
    uint32_t pieces = 0;

    for (uint32_t i = 0; i < request->world_count; i++)
        pieces += placement[i].node_count;
    return pieces;
}

/* Each placement has a budget of its own, so that whoever repeats it gets the same. What it spends
 * comes out of `*effort` all the same. */
static enum rf_fit place_on(const struct rf_request *request, const struct rf_grid *grid,
                            uint32_t *effort, struct rf_placed_world **placement)
{
    uint32_t left = RF_MAX_EFFORT;
    enum rf_fit fit = rf_placement_search(request, grid, &left, placement);

    *effort -= rf_min(*effort, RF_MAX_EFFORT - left);
    return fit;
}

/* Placing packs the worlds tightly, which with spare GPUs would leave whole nodes idle while the
 * others run short of CPUs. So it is tried with fewer GPUs per node, if that splits no more. */
static enum rf_fit even_out(const struct rf_plan *plan, uint32_t *effort,
                            struct rf_placed_world **placement)
{
    const struct rf_request *request = &plan->request;
    struct rf_grid grid = plan->layout.grid;
    uint32_t least = rf_divide_up(rf_request_ranks(request), grid.nodes), end;

    for (uint32_t i = 0; i < request->world_count; i++)
        least = rf_max(least, (*placement)[i].ranks_per_node);
    end = rf_min(least + EVENING_TRIES, grid.gpus_per_node);
    for (grid.gpus_per_node = least; grid.gpus_per_node < end; grid.gpus_per_node++) {
        struct rf_placed_world *evener = NULL;
        enum rf_fit fit = place_on(request, &grid, effort, &evener);

        if (fit == RF_FIT_OUT_OF_MEMORY ||
            (evener && pieces_of(request, evener) <= pieces_of(request, *placement))) {
            free(*placement);
            *placement = evener;
            return fit;
        }
        free(evener);
    }
    return RF_FITS;
}

enum rf_fit rf_plan_place_within(const struct rf_plan *plan, uint32_t *effort,
                                 struct rf_placed_world **placement)
{
    struct rf_grid grid = plan->layout.grid;
    enum rf_fit fit;

    /* A single world takes all of its job's nodes, even where it would fit on fewer. */
    if (plan->request.world_count == 1) {
        grid.gpus_per_node = plan->request.world_sizes[0] / grid.nodes;
        return place_on(&plan->request, &grid, effort, placement);
    }
    fit = place_on(&plan->request, &grid, effort, placement);
    return fit == RF_FITS ? even_out(plan, effort, placement) : fit;
}

enum rf_fit rf_plan_place(const struct rf_plan *plan, struct rf_placed_world **placement)
{
    uint32_t uncounted = 0;

    return rf_plan_place_within(plan, &uncounted, placement);
}
