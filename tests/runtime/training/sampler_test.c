#include <malloc.h>
#include <rankfit.h>

#include "job.h"
#include "tests/planner/support/suite.h"

typedef struct rankfit_position position;

static struct rankfit_sampler_options options_for(uint64_t samples, uint32_t global, uint32_t micro)
{
    struct rankfit_sampler_options options = RANKFIT_SAMPLER_OPTIONS_INIT;

    enter_job("");
    options.samples = samples;
    options.geometry = (struct rankfit_geometry){global, micro, 0, 0, 0};
    return options;
}

static rankfit_sampler *sampler_of(struct rankfit_sampler_options options, uint32_t ranks, int rank)
{
    rankfit_sampler *sampler;

    options.geometry.data_parallel_size = ranks;
    options.data_index = rank;
    EXPECT(!rankfit_sampler_create(&options, &sampler), "%s", rankfit_last_error());
    return sampler;
}

/* A step's global batch, put together from every rank and microstep. */
static void read_step(struct rankfit_sampler_options options, uint32_t ranks, position at,
                      uint64_t *batch)
{
    for (size_t rank = 0; rank < ranks; rank++) {
        rankfit_sampler *sampler = sampler_of(options, ranks, (int)rank);
        const struct rankfit_geometry *geometry = rankfit_sampler_geometry(sampler);

        for (size_t m = 0; m < geometry->accumulation_steps; m++)
            EXPECT(!rankfit_sampler_indices(
                       sampler, at, m, batch + (m * ranks + rank) * geometry->micro_batch_size),
                   "%s", rankfit_last_error());
        rankfit_sampler_destroy(sampler);
    }
}

START_TEST(groups_do_not_mix_and_their_tails_are_dropped)
{
    static const uint64_t sizes[] = {10, 11}, expected[] = {0, 1, 4, 5, 10, 11, 14, 15};
    struct rankfit_sampler_options options = options_for(21, 8, 2);
    rankfit_sampler *sampler;
    uint64_t taken[8];

    options.shuffle = false;
    options.group_sizes = sizes;
    options.group_count = 2;
    sampler = sampler_of(options, 2, 0);
    ck_assert_uint_eq(rankfit_sampler_steps_per_epoch(sampler), 2);
    for (size_t i = 0; i < 4; i++)
        ck_assert(!rankfit_sampler_indices(sampler, (position){0, i / 2}, i % 2, taken + 2 * i));
    ck_assert_mem_eq(taken, expected, sizeof(expected));
    rankfit_sampler_destroy(sampler);
}
END_TEST

START_TEST(a_world_of_two_goes_on_where_one_stopped)
{
    static const uint64_t expected[] = {4, 5, 6, 7};
    struct rankfit_sampler_options options = options_for(12, 4, 0);
    struct rankfit_sampler_state state;
    rankfit_sampler *before, *after;
    uint64_t batch[4] = {0};
    position at;

    options.shuffle = false;
    before = sampler_of(options, 1, 0);
    after = sampler_of(options, 2, 1);
    ck_assert(!rankfit_sampler_save(before, (position){0, 1}, &state));
    ck_assert(!rankfit_sampler_restore(after, &state, &at));
    read_step(options, 2, at, batch);
    ck_assert_mem_eq(batch, expected, sizeof(expected));

    ck_assert(!rankfit_sampler_save(before, (position){6, 3}, &state));
    ck_assert(!rankfit_sampler_restore(after, &state, &at));
    ck_assert(at.epoch == 7 && at.step == 0);
    rankfit_sampler_destroy(before);
    rankfit_sampler_destroy(after);
}
END_TEST

static uint32_t random_divisor(uint64_t *seed, uint32_t number)
{
    uint32_t divisor = random_between(seed, 1, number);

    while (number % divisor)
        divisor--;
    return divisor;
}

START_TEST(each_step_is_one_groups_unseen_samples_at_every_world_size)
{
    enum {
        MOST_GROUPS = 5,
        MOST_IN_GROUP = 150,
        MOST_GLOBAL = 48
    };
    uint64_t seed = _i, sizes[MOST_GROUPS], alone[MOST_GLOBAL], divided[MOST_GLOBAL], steps = 0;
    uint32_t global = random_between(&seed, 1, MOST_GLOBAL);
    struct rankfit_sampler_options options = options_for(0, global, 0);
    position at = {random_between(&seed, 0, 1000), 0};
    size_t group_of[MOST_GROUPS * MOST_IN_GROUP];
    bool seen[MOST_GROUPS * MOST_IN_GROUP] = {0};
    rankfit_sampler *sampler;

    options.seed = random_between(&seed, 0, UINT32_MAX);
    options.shuffle = _i % 4;
    options.group_sizes = sizes;
    options.group_count = random_between(&seed, 1, MOST_GROUPS);
    for (size_t group = 0; group < options.group_count; group++) {
        sizes[group] =
            random_between(&seed, group == options.group_count / 2 ? global : 0, MOST_IN_GROUP);
        steps += sizes[group] / global;
        for (uint64_t i = 0; i < sizes[group]; i++)
            group_of[options.samples++] = group;
    }
    sampler = sampler_of(options, 1, 0);
    ck_assert_uint_eq(rankfit_sampler_steps_per_epoch(sampler), steps);
    rankfit_sampler_destroy(sampler);

    for (; at.step < steps; at.step++) {
        uint32_t ranks = random_divisor(&seed, global);

        options.geometry.micro_batch_size = 0;
        read_step(options, 1, at, alone);
        options.geometry.micro_batch_size = random_divisor(&seed, global / ranks);
        read_step(options, ranks, at, divided);
        EXPECT(memcmp(alone, divided, global * sizeof(*alone)) == 0, "%u ranks differ", ranks);
        for (uint32_t i = 0; i < global; i++) {
            EXPECT(alone[i] < options.samples && !seen[alone[i]], "a sample comes twice");
            EXPECT(group_of[alone[i]] == group_of[alone[0]], "groups mix");
            seen[alone[i]] = true;
        }
    }
}
END_TEST

/* Chi-squared with 119 degrees of freedom passes 185 once in ten thousand times. */
START_TEST(all_orders_of_five_are_equally_likely_over_epochs_and_over_seeds)
{
    struct rankfit_sampler_options options = options_for(5, 5, 0);
    unsigned counts[5 * 5 * 5 * 5 * 5] = {0}, orders = 0;
    const double each = 200;
    double squares = 0;

    for (uint64_t draw = 0; (double)draw < 120 * each; draw++) {
        uint64_t order[5], code = 0;

        options.seed = _i ? draw : 0;
        read_step(options, 1, (position){_i ? 0 : draw, 0}, order);
        for (int i = 0; i < 5; i++)
            code = code * 5 + order[i];
        counts[code]++;
    }
    for (size_t i = 0; i < RF_COUNT_OF(counts); i++) {
        orders += counts[i] > 0;
        squares += counts[i] ? (counts[i] - each) * (counts[i] - each) / each : 0;
    }
    ck_assert_uint_eq(orders, 120);
    ck_assert_double_lt(squares, 185);
}
END_TEST

START_TEST(shuffled_groups_take_turns)
{
    static const uint64_t sizes[] = {500, 500};
    struct rankfit_sampler_options options = options_for(1000, 1, 0);
    unsigned from_second = 0;

    options.group_sizes = sizes;
    options.group_count = 2;
    for (uint64_t step = 0, sample; step < 200; step++) {
        read_step(options, 1, (position){0, step}, &sample);
        from_second += sample >= 500;
    }
    ck_assert(from_second > 70 && from_second < 130);
}
END_TEST

static const uint64_t huge_counts[] = {1000000000, UINT64_C(1) << 40, UINT64_MAX};

START_TEST(memory_does_not_grow_with_the_samples)
{
    struct rankfit_sampler_options options = options_for(huge_counts[_i], 1024, 0);
    struct mallinfo2 before = mallinfo2(), after;
    rankfit_sampler *sampler = sampler_of(options, 1, 0);
    position last = {3, rankfit_sampler_steps_per_epoch(sampler) - 1};
    uint64_t batch[1024];
    rankfit_status status = rankfit_sampler_indices(sampler, last, 0, batch);
    unsigned high = 0;

    after = mallinfo2();
    ck_assert(!status);
    ck_assert_uint_lt(after.uordblks + after.hblkhd, before.uordblks + before.hblkhd + 1024);
    for (size_t i = 0; i < RF_COUNT_OF(batch); i++) {
        EXPECT(batch[i] < options.samples, "a sample is out of range");
        high += batch[i] > options.samples / 2;
    }
    ck_assert(high > 440 && high < 584);
    rankfit_sampler_destroy(sampler);
}
END_TEST

/* These numbers may never change: users' checkpoints hold such states. */
START_TEST(a_state_of_version_1_goes_on_with_the_same_samples)
{
    static const uint64_t sizes[] = {600, 400}, expected[] = {710, 633, 805, 887};
    static const struct rankfit_sampler_state stored = {1, 1000, 4, 7, 1, 2568081002867825, 3, 100};
    struct rankfit_sampler_options options = options_for(1000, 4, 0);
    rankfit_sampler *sampler;
    uint64_t batch[4] = {0};
    position at;

    options.seed = 7;
    options.group_sizes = sizes;
    options.group_count = 2;
    sampler = sampler_of(options, 2, 0);
    ck_assert_msg(!rankfit_sampler_restore(sampler, &stored, &at), "%s", rankfit_last_error());
    read_step(options, 2, at, batch);
    ck_assert_mem_eq(batch, expected, sizeof(expected));
    rankfit_sampler_destroy(sampler);
}
END_TEST

static const struct {
    struct rankfit_sampler_state state;
    const char *message;
} foreign_states[] = {
    {{2, 100, 4, 0, 1, 0, 0, 0}, "has version 2"},
    {{1, 101, 4, 0, 1, 0, 0, 0}, "sample count 101, and this sampler has 100"},
    {{1, 100, 8, 0, 1, 0, 0, 0}, "global batch 8, and this sampler has 4"},
    {{1, 100, 4, 9, 1, 0, 0, 0}, "seed 9, and this sampler has 0"},
    {{1, 100, 4, 0, 0, 0, 0, 0}, "shuffle 0, and this sampler has 1"},
    {{1, 100, 4, 0, 1, 5, 0, 0}, "other groups"},
    {{1, 100, 4, 0, 1, 0, 0, 25}, "step 25 is beyond the 25 steps"},
};

START_TEST(the_state_of_another_sampler_is_refused)
{
    rankfit_sampler *sampler = sampler_of(options_for(100, 4, 0), 1, 0);
    position at = {5, 5};

    ck_assert_int_eq(rankfit_sampler_restore(sampler, &foreign_states[_i].state, &at),
                     RANKFIT_ERROR_ARGUMENT);
    expect_within(rankfit_last_error(), foreign_states[_i].message);
    ck_assert(at.epoch == 5 && at.step == 5);
    rankfit_sampler_destroy(sampler);
}
END_TEST

START_TEST(a_tensor_group_reads_the_same_samples)
{
    struct rankfit_sampler_options options = options_for(100, 0, 0);
    rankfit_sampler *sampler;

    enter_job("RANK=6 WORLD_SIZE=8 RANKFIT_TENSOR_PARALLEL=2 RANKFIT_PIPELINE_PARALLEL=2 "
              "RANKFIT_GLOBAL_BATCH=12 RANKFIT_MICRO_BATCH=2");
    ck_assert(!rankfit_sampler_create(&options, &sampler));
    ck_assert_int_eq(rankfit_sampler_data_index(sampler), 1);
    ck_assert_uint_eq(rankfit_sampler_geometry(sampler)->data_parallel_size, 2);
    ck_assert_uint_eq(rankfit_sampler_geometry(sampler)->accumulation_steps, 3);
    rankfit_sampler_destroy(sampler);
}
END_TEST

static const struct {
    uint64_t samples, sizes[2];
    uint32_t ranks;
    int rank;
    const char *message;
} bad_options[] = {
    {0, {0}, 1, 0, "there are 0 samples"},
    {3, {0}, 1, 0, "there are 3 samples, too few for one step of 4"},
    {6, {3, 3}, 1, 0, "the largest group has 3 samples"},
    {10, {4, 5}, 1, 0, "the groups hold 9 samples, not 10"},
    {10, {UINT64_MAX, 11}, 1, 0, "add up to over 2^64"},
    {10, {0}, 2, 2, "rank 2 is not among the 2"},
    {10, {0}, 2, -2, "rank -2 is not among"},
    {10, {0}, 2, -1, "is for 2 data-parallel ranks, and the job has 1; give the rank too"},
    {10, {0}, 3, 0, "does not divide into 3 ranks; use 3 or 6"},
};

START_TEST(bad_options_are_refused)
{
    struct rankfit_sampler_options options = options_for(bad_options[_i].samples, 4, 0);
    rankfit_sampler *sampler;

    options.group_sizes = bad_options[_i].sizes[0] ? bad_options[_i].sizes : NULL;
    options.group_count = 2;
    options.geometry.data_parallel_size = bad_options[_i].ranks;
    options.data_index = bad_options[_i].rank;
    ck_assert_int_eq(rankfit_sampler_create(&options, &sampler), RANKFIT_ERROR_ARGUMENT);
    expect_within(rankfit_last_error(), bad_options[_i].message);
    ck_assert_ptr_null(sampler);
}
END_TEST

START_TEST(places_beyond_the_epoch_are_refused)
{
    rankfit_sampler *sampler = sampler_of(options_for(10, 4, 2), 1, 0);
    struct rankfit_sampler_state state;
    uint64_t batch[2];

    ck_assert_int_lt(rankfit_sampler_indices(sampler, (position){0, 2}, 0, batch), 0);
    ck_assert_int_lt(rankfit_sampler_indices(sampler, (position){0, 1}, 2, batch), 0);
    ck_assert_int_lt(rankfit_sampler_indices(NULL, (position){0, 0}, 0, batch), 0);
    ck_assert_int_lt(rankfit_sampler_save(sampler, (position){0, 3}, &state), 0);
    rankfit_sampler_destroy(sampler);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, groups_do_not_mix_and_their_tails_are_dropped);
    tcase_add_test(tests, a_world_of_two_goes_on_where_one_stopped);
    tcase_add_loop_test(tests, each_step_is_one_groups_unseen_samples_at_every_world_size, 0, 200);
    tcase_add_loop_test(tests, all_orders_of_five_are_equally_likely_over_epochs_and_over_seeds, 0,
                        2);
    tcase_add_test(tests, shuffled_groups_take_turns);
    ADD_TABLE(tests, memory_does_not_grow_with_the_samples, huge_counts);
    tcase_add_test(tests, a_state_of_version_1_goes_on_with_the_same_samples);
    ADD_TABLE(tests, the_state_of_another_sampler_is_refused, foreign_states);
    tcase_add_test(tests, a_tensor_group_reads_the_same_samples);
    ADD_TABLE(tests, bad_options_are_refused, bad_options);
    tcase_add_test(tests, places_beyond_the_epoch_are_refused);
}
