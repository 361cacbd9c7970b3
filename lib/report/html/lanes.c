#include "lib/report/html/lanes.h"

#include <math.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"

/* As fractions of the timeline: what the eye cannot tell apart. */
#define SAME_MOMENT 0.001
#define SAME_EDGE 0.004

/* The time that one rank spent on one GPU. */
struct rank_span {
    struct rf_lane place;
    struct rf_block block;
    double world_start;
    size_t rank;
};

static int by_place(const struct rf_lane *a, const struct rf_lane *b)
{
    int order = strverscmp(a->node, b->node);

    return order ? order : strverscmp(a->gpu, b->gpu);
}

static int by_place_and_time(const void *left, const void *right)
{
    const struct rank_span *a = left, *b = right;
    int order = by_place(&a->place, &b->place);

    if (!order)
        order = RF_COMPARE(a->world_start, b->world_start);
    if (!order)
        order = RF_COMPARE(a->block.world, b->block.world);
    return order ? order : RF_COMPARE(a->rank, b->rank);
}

static int by_world_and_lane(const void *left, const void *right)
{
    const struct rf_block *a = left, *b = right;

    return a->world != b->world ? RF_COMPARE(a->world, b->world) : RF_COMPARE(a->lane, b->lane);
}

static int by_falling_area(const void *left, const void *right)
{
    const struct rf_block *a = left, *b = right;

    return RF_COMPARE((b->end - b->start) * (double)b->lane_count,
                      (a->end - a->start) * (double)a->lane_count);
}

static double time_of(json_object *rank, json_object *world, const char *key)
{
    double own = rf_json_number(rank, key);

    return isnan(own) ? rf_json_number(world, key) : own;
}

/* Adds the spans of one world, and widens the timeline to hold them. */
static void add_spans(json_object *report, size_t index, struct rank_span **spans,
                      struct rf_lanes *all)
{
    json_object *world = rf_json_item(report, "worlds", index);

    for (size_t i = 0; i < rf_json_count(world, "ranks"); i++) {
        json_object *rank = rf_json_item(world, "ranks", i);
        const char *node = rf_json_text(rank, "node"), *gpu = rf_json_text(rank, "gpu");
        double start = time_of(rank, world, "start"), end = time_of(rank, world, "end");

        if (isnan(end))
            end = rf_json_number(report, "end");
        if (!isfinite(end - start) || end < start)
            continue;
        *RF_APPEND(*spans, all->block_count) = (struct rank_span){
            .place = {node ? node : "", gpu ? gpu : "", end},
            .block = {index, 0, 1, start, end, start + rf_json_number(rank, "first_batch_seconds")},
            .world_start =
                isnan(rf_json_number(world, "start")) ? start : rf_json_number(world, "start"),
            .rank = i,
        };
        all->start = fmin(all->start, start);
        all->end = fmax(all->end, end);
    }
}

/* Each span takes the first free lane of its place, or opens one. */
static void pack(struct rank_span *spans, struct rf_lanes *all)
{
    double slack = (all->end - all->start) * SAME_MOMENT;
    size_t first = 0, lane = 0;

    all->lanes = rf_allocate(all->block_count, sizeof(*all->lanes));
    all->blocks = rf_allocate(all->block_count, sizeof(*all->blocks));
    RF_SORT(spans, all->block_count, by_place_and_time);
    for (size_t i = 0; i < all->block_count; i++) {
        if (i && by_place(&spans[i].place, &spans[i - 1].place) != 0)
            lane = first = all->lane_count;
        else
            lane = i && spans[i].block.world == spans[i - 1].block.world ? lane + 1 : first;
        while (lane < all->lane_count && all->lanes[lane].end > spans[i].block.start + slack)
            lane++;
        all->lane_count += lane == all->lane_count;
        all->lanes[lane] = spans[i].place;
        all->blocks[i] = spans[i].block;
        all->blocks[i].lane = lane;
    }
}

static bool continues(const struct rf_block *block, const struct rf_block *next, double tolerance)
{
    return next->world == block->world && next->lane == block->lane + block->lane_count &&
           fabs(next->start - block->start) <= tolerance &&
           fabs(next->end - block->end) <= tolerance &&
           !(fabs(next->first_batch - block->first_batch) > tolerance);
}

static void join_neighbours(struct rf_lanes *all, double tolerance)
{
    size_t kept = 0;

    for (size_t i = 0; i < all->block_count; i++) {
        if (kept && continues(&all->blocks[kept - 1], &all->blocks[i], tolerance))
            all->blocks[kept - 1].lane_count += all->blocks[i].lane_count;
        else
            all->blocks[kept++] = all->blocks[i];
    }
    all->block_count = kept;
}

static void simplify(struct rf_lanes *all, size_t most_blocks)
{
    double tolerance = (all->end - all->start) * SAME_EDGE;

    qsort(all->blocks, all->block_count, sizeof(*all->blocks), by_world_and_lane);
    join_neighbours(all, tolerance);
    for (int round = 1; round <= 8 && all->block_count > most_blocks; round++)
        join_neighbours(all, ldexp(tolerance, round));
    if (all->block_count > most_blocks) {
        qsort(all->blocks, all->block_count, sizeof(*all->blocks), by_falling_area);
        all->left_out = all->block_count - most_blocks;
        all->block_count = most_blocks;
    }
}

struct rf_lanes rf_lanes_make(json_object *report, size_t most_blocks)
{
    struct rf_lanes all = {.start = rf_json_number(report, "start"),
                           .end = rf_json_number(report, "end")};
    struct rank_span *spans = NULL;

    for (size_t i = 0; i < rf_json_count(report, "worlds"); i++)
        add_spans(report, i, &spans, &all);
    if (!(all.end > all.start && isfinite(all.end - all.start)))
        all.block_count = 0;
    pack(spans, &all);
    simplify(&all, most_blocks);
    free(spans);
    return all;
}

void rf_lanes_clear(struct rf_lanes *lanes)
{
    free(lanes->lanes);
    free(lanes->blocks);
}
