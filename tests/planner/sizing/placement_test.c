/* The search against one that tries everything. */
#include <stdlib.h>

#include "tests/planner/support/job.h"

enum {
    MOST_NODES = 5,
    NOWHERE = 1000
};

static bool may_lie_on(const struct rf_grid *grid, uint32_t size, uint32_t nodes)
{
    return size % nodes == 0 &&
           (!grid->widest || nodes <= (size + grid->widest - 1) / grid->widest + 1);
}

/* The fewest pieces for the worlds from `world` on, over every set of nodes for each. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as there are worlds
static uint32_t fewest_pieces(const struct rf_request *request, const struct rf_grid *grid,
                              uint32_t world, const uint32_t *used)
{
    uint32_t best = NOWHERE;

    if (world == request->world_count)
        return 0;
    for (uint32_t set = 1; set < 1U << grid->nodes; set++) {
        uint32_t size = request->world_sizes[world], nodes = (uint32_t)__builtin_popcount(set);
        uint32_t after[MOST_NODES] = {0};
        bool fits = nodes < best && may_lie_on(grid, size, nodes);

        for (uint32_t node = 0; fits && node < grid->nodes; node++) {
            after[node] = used[node] + (set >> node & 1) * (size / nodes);
            fits = after[node] <= grid->gpus_per_node;
        }
        if (fits)
            best = rf_min(best, nodes + fewest_pieces(request, grid, world + 1, after));
    }
    return best;
}

static uint32_t brute_force(const struct rf_request *request, const struct rf_grid *grid)
{
    static const uint32_t empty[MOST_NODES];

    if (rf_request_ranks(request) > grid->nodes * grid->gpus_per_node)
        return NOWHERE;
    return fewest_pieces(request, grid, 0, empty);
}

/* Returns its pieces. */
static uint32_t expect_sound(const struct rf_request *request, const struct rf_grid *grid,
                             const struct rf_placed_world *placement)
{
    uint32_t used[256] = {0}, pieces = 0;

    for (uint32_t i = 0; i < request->world_count; i++) {
        const struct rf_placed_world *world = &placement[i];

        EXPECT(world->node_count * world->ranks_per_node == request->world_sizes[i], "lost ranks");
        EXPECT(may_lie_on(grid, request->world_sizes[i], world->node_count), "spread too far");
        for (uint32_t piece = 0; piece < world->node_count; piece++) {
            uint32_t node = world->nodes[piece];

            EXPECT(node < grid->nodes, "node %u of %u", node, grid->nodes);
            EXPECT(piece == 0 || node > world->nodes[piece - 1], "nodes out of order");
            used[node] += world->ranks_per_node;
            EXPECT(used[node] <= grid->gpus_per_node, "a GPU of node %u is given twice", node);
        }
        pieces += world->node_count;
    }
    return pieces;
}

static void draw_worlds(uint64_t *seed, uint32_t most, uint32_t largest, struct rf_request *request)
{
    rf_request_init(request);
    request->world_count = random_between(seed, 2, most);
    for (uint32_t i = 0; i < request->world_count; i++)
        request->world_sizes[i] = random_between(seed, 1, largest);
}

START_TEST(the_placement_has_the_fewest_pieces)
{
    uint32_t fitting = 0, rounds = 3000;
    uint64_t seed = 4;

    for (uint32_t round = 0; round < rounds; round++) {
        struct rf_grid grid = {random_between(&seed, 2, MOST_NODES), 0, 0};
        struct rf_placed_world *placement = NULL;
        struct rf_request request;
        uint32_t pieces = NOWHERE, least;

        grid.gpus_per_node = random_between(&seed, 2, 8);
        grid.widest = round % 2 ? grid.gpus_per_node : 0;
        draw_worlds(&seed, 5, 8, &request);
        least = brute_force(&request, &grid);
        if (rf_placement_search(&request, &grid, &(uint32_t){RF_MAX_EFFORT}, &placement) == RF_FITS)
            pieces = expect_sound(&request, &grid, placement);
        EXPECT(pieces == least, "round %u: %u pieces, not %u", round, pieces, least);
        fitting += placement != NULL;
        free(placement);
    }
    ck_assert(fitting > rounds / 4 && fitting < rounds * 3 / 4);
}
END_TEST

/* The fewest GPUs, and of those the fewest nodes. */
static struct rf_grid best_grid(const struct rf_request *request,
                                const struct rf_partition *partition)
{
    struct rf_grid best = {0};

    for (uint32_t nodes = 1; nodes <= partition->nodes; nodes++) {
        for (uint32_t gpus = 1; gpus <= partition->gpus_per_node; gpus++) {
            struct rf_grid grid = {nodes, gpus, partition->gpus_per_node};

            if ((!best.nodes || nodes * gpus < best.nodes * best.gpus_per_node) &&
                brute_force(request, &grid) < NOWHERE)
                best = grid;
        }
    }
    return best;
}

START_TEST(the_layout_has_the_fewest_idle_gpus_then_the_fewest_nodes)
{
    struct rf_partition partition = {.max_world_size = RF_UNSET};
    const struct rf_job_flags nothing = {0};
    uint64_t seed = 5;

    for (uint32_t round = 0; round < 1500; round++) {
        struct rf_layout layout = {0};
        struct rf_request request;
        struct rf_grid best;
        uint32_t effort = RF_MAX_EFFORT;

        partition.nodes = random_between(&seed, 1, MOST_NODES);
        partition.gpus_per_node = random_between(&seed, 2, 8);
        draw_worlds(&seed, 5, 8, &request);
        if (round % 4 == 0)
            request.world_count = 1;
        best = best_grid(&request, &partition);
        EXPECT((rf_layout_find(&request, &nothing, &partition, &effort, &layout) == RF_FITS) ==
                   (best.nodes > 0),
               "round %u: the wrong verdict", round);
        EXPECT(layout.grid.nodes == best.nodes && layout.grid.gpus_per_node == best.gpus_per_node,
               "round %u: %u x %u, not %u x %u", round, layout.grid.nodes,
               layout.grid.gpus_per_node, best.nodes, best.gpus_per_node);
    }
}
END_TEST

START_TEST(large_placements_give_no_gpu_twice)
{
    uint32_t fitting = 0;
    uint64_t seed = 6;

    for (uint32_t round = 0; round < 200; round++) {
        struct rf_placed_world *placement = NULL;
        struct rf_grid grid = {0, 8, 8};
        struct rf_request request;

        draw_worlds(&seed, 100, 10, &request);
        grid.nodes = rf_divide_up(rf_request_ranks(&request), 8) + round % 16;
        if (rf_placement_search(&request, &grid, &(uint32_t){RF_MAX_EFFORT}, &placement) == RF_FITS)
            fitting += expect_sound(&request, &grid, placement) > 0;
        free(placement);
    }
    ck_assert_uint_gt(fitting, 100);
}
END_TEST

/* Odd sizes of just over half a node: no two share one, and the search cannot see that. */
static void write_hard_worlds(uint32_t count, struct rf_text *text)
{
    for (uint32_t i = 0; i < count; i++)
        rf_text_add(text, "%s%u", i ? "," : WORLDS, 33 + 2 * (i % 8));
}

START_TEST(the_search_stops_when_its_effort_is_spent)
{
    const struct rf_partition partition = {
        .nodes = RF_UNSET, .gpus_per_node = 64, .max_world_size = RF_UNSET};
    char flags[RF_MAX_OPTION_LENGTH];
    struct rf_text text = rf_text_in(flags, sizeof(flags));
    struct rf_layout layout;
    uint32_t effort = 1000;
    struct job job;

    write_hard_worlds(RF_MAX_WORLDS, &text);
    job_read(&job, flags);
    ck_assert_int_eq(rf_layout_find(&job.request, &job.job_flags, &partition, &effort, &layout),
                     RF_FIT_OUT_OF_EFFORT);

    effort = RF_MAX_EFFORT;
    ck_assert_int_eq(rf_layout_find(&job.request, &job.job_flags, &partition, &effort, &layout),
                     RF_FITS);
    ck_assert_uint_eq(effort, 0);
    ck_assert_uint_le(layout.grid.nodes, RF_MAX_WORLDS);
}
END_TEST

START_TEST(the_partitions_of_a_list_share_one_effort)
{
    char flags[RF_MAX_OPTION_LENGTH], conf[2048];
    struct rf_text text = rf_text_in(flags, sizeof(flags)), site = rf_text_in(conf, sizeof(conf));
    struct job job;

    write_hard_worlds(RF_MAX_WORLDS, &text);
    for (int i = 0; i < RF_MAX_LISTED_PARTITIONS; i++) {
        rf_text_add(&site, "PartitionName=p%d CpusPerNode=64 GpusPerNode=64 %s\n", i,
                    i ? "" : "Nodes=1");
        rf_text_add(&text, "%sp%d", i ? "," : " --partition=", i);
    }
    ck_assert(!job_try(&job, conf, flags));
    expect_within(job.error.text, "1024 worlds takes too long; submit them as several jobs");
}
END_TEST

START_TEST(a_thousand_everyday_worlds_leave_effort_to_spare)
{
    const struct rf_partition partition = {
        .nodes = RF_UNSET, .gpus_per_node = 8, .max_world_size = RF_UNSET};
    const struct rf_job_flags nothing = {0};
    uint32_t effort = RF_MAX_EFFORT;
    struct rf_request request;
    struct rf_layout layout;

    rf_request_init(&request);
    for (; request.world_count < RF_MAX_WORLDS; request.world_count++)
        request.world_sizes[request.world_count] = 1U << request.world_count % 4;
    ck_assert_int_eq(rf_layout_find(&request, &nothing, &partition, &effort, &layout), RF_FITS);
    ck_assert_uint_eq(layout.grid.nodes, (1 + 2 + 4 + 8) * 256 / 8);
    ck_assert_uint_gt(effort, RF_MAX_EFFORT - RF_MAX_EFFORT / 100);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_placement_has_the_fewest_pieces);
    tcase_add_test(tests, the_layout_has_the_fewest_idle_gpus_then_the_fewest_nodes);
    tcase_add_test(tests, large_placements_give_no_gpu_twice);
    tcase_add_test(tests, the_search_stops_when_its_effort_is_spent);
    tcase_add_test(tests, the_partitions_of_a_list_share_one_effort);
    tcase_add_test(tests, a_thousand_everyday_worlds_leave_effort_to_spare);
}
