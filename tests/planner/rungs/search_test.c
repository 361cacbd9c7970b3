#include <math.h>
#include <stdlib.h>

#include "planner/rungs/free_gpus.h"
#include "planner/rungs/preview.h"
#include "tests/planner/support/suite.h"

static const struct {
    const char *fraction;
    uint32_t minimum, eligible, promoted;
} promotions[] = {
    {"0.28", 1, 25, 7},     {"28%", 1, 25, 7},  {"2.8e-1", 1, 25, 7},
    {"7/25", 1, 25, 7},     {"0.28", 1, 26, 8}, {".5", 1, 3, 2},
    {"0.1", 4, 10, 4},      {"0.5", 4, 3, 3},   {"0.5", 1, 0, 0},
    {"1", 1, 9, 9},         {"1 / 3", 1, 9, 3}, {"0.3333333333333333", 1, 9, 3},
    {"1e-3", 1, 10000, 10},
};

START_TEST(promotion_is_exact)
{
    struct rf_promotion promotion = {.minimum = promotions[_i].minimum};

    ck_assert(rf_promotion_set_fraction(&promotion, rf_span_of(promotions[_i].fraction)));
    ck_assert_uint_eq(rf_promoted_count(&promotion, promotions[_i].eligible),
                      promotions[_i].promoted);
}
END_TEST

static const char *const no_fractions[] = {"",      "0",   "1.5",  "2",   "-0.5",
                                           "1/0",   "0/3", "half", "0,5", ".",
                                           "0.5.1", "nan", "101%", "1e9", "99999999999999999999"};

START_TEST(what_is_no_fraction_is_refused)
{
    ck_assert(!rf_promotion_set_fraction(&(struct rf_promotion){0}, rf_span_of(no_fractions[_i])));
}
END_TEST

START_TEST(ties_go_to_the_earlier_candidate)
{
    struct rf_score scores[] = {{3, 1}, {2, 0.0}, {0, 1}, {1, -0.0}};

    rf_scores_sort(scores, 4, _i);
    for (uint32_t i = 0; i < 4; i++)
        ck_assert_uint_eq(scores[i].candidate,
                          ((uint32_t[][4]){{1, 2, 0, 3}, {0, 3, 1, 2}})[_i][i]);
}
END_TEST

static struct rf_capacity capacity_of(uint32_t gpus)
{
    struct rf_capacity capacity = {gpus, UINT32_MAX, 0, {{0}}};

    for (uint32_t size = 1; size <= rf_min(gpus, 16); size *= 2)
        capacity.sizes[capacity.size_count++] = (struct rf_size){size, gpus / size, gpus / size, 0};
    return capacity;
}

START_TEST(even_share_is_the_largest_size_that_keeps_the_batch)
{
    struct rf_capacity capacity = capacity_of(8);

    ck_assert_uint_eq(rf_even_share(&capacity, 4, 0xf), 2);
    ck_assert_uint_eq(rf_even_share(&capacity, 3, 0xf), 2);
    ck_assert_uint_eq(rf_even_share(&capacity, 1, 0xf), 8);
    ck_assert_uint_eq(rf_even_share(&capacity, 1, 0x7), 4);
    ck_assert_uint_eq(rf_even_share(&capacity, 12, 0xf), 1);
    ck_assert_uint_eq(rf_even_share(&capacity, 12, 0xc), 4);
    capacity.max_concurrent = 2;
    ck_assert_uint_eq(rf_even_share(&capacity, 12, 0xf), 4);
}
END_TEST

static const struct rf_algorithm halving = {4, {1, 2, 4, 8}, {1, 2, 1}, .resumes = true};

static struct rf_preview *preview_of(uint32_t count, uint32_t gpus, enum rf_strategy strategy)
{
    struct rf_wave_attempt *candidates = calloc(count, sizeof(*candidates));
    struct rf_capacity capacity = capacity_of(gpus);
    struct rf_preview *preview;

    for (uint32_t i = 0; i < count; i++)
        candidates[i].sizes = (1U << capacity.size_count) - 1;
    preview = rf_preview_create(&halving, strategy, &capacity, candidates, count);
    free(candidates);
    return preview;
}

static const struct {
    uint32_t candidates;
    enum rf_strategy strategy;
    double length;
} lengths[] = {
    {8, RF_STRATEGY_SINGLE_GPU, 8},  {8, RF_STRATEGY_EVEN_SHARE, 2.5},
    {8, RF_STRATEGY_ADAPTIVE, 2.5},  {12, RF_STRATEGY_SINGLE_GPU, 9},
    {12, RF_STRATEGY_EVEN_SHARE, 5}, {12, RF_STRATEGY_ADAPTIVE, 4},
};

START_TEST(a_search_on_8_gpus_is_as_long_as_known)
{
    struct rf_preview *preview = preview_of(lengths[_i].candidates, 8, lengths[_i].strategy);

    ck_assert_double_eq_tol(preview->length, lengths[_i].length, 1e-9);
    ck_assert_uint_eq(preview->busiest_gpus, 8);
    free(preview);
}
END_TEST

START_TEST(twelve_begin_as_eight_on_one_gpu_and_four_on_two)
{
    struct rf_preview *preview = preview_of(12, 8, RF_STRATEGY_ADAPTIVE);
    const struct rf_wave *waves = preview->waves;

    ck_assert(waves[0].count == 8 && waves[0].world_size == 1 && waves[0].start == 0);
    ck_assert(waves[1].count == 4 && waves[1].world_size == 2 && waves[1].start == 1);
    ck_assert_uint_eq(waves[2].rung, 1);
    free(preview);
}
END_TEST

START_TEST(adaptive_is_never_longer_than_the_other_strategies)
{
    uint64_t seed = _i;
    uint32_t count = _i ? random_between(&seed, 1, 100) : 1000;
    uint32_t gpus = _i ? random_between(&seed, 1, 40) : 512;
    struct rf_preview *adaptive = preview_of(count, gpus, RF_STRATEGY_ADAPTIVE);

    for (int other = RF_STRATEGY_EVEN_SHARE; other <= RF_STRATEGY_SINGLE_GPU; other++) {
        struct rf_preview *preview = preview_of(count, gpus, other);

        ck_assert_double_le(adaptive->length, preview->length + 1e-9);
        free(preview);
    }
    ck_assert_uint_le(adaptive->busiest_gpus, gpus);
    free(adaptive);
}
END_TEST

static const struct rf_timing truths[] = {
    {{24, 0, 0, 0}, true, 0}, {{24, 60, 0, 0}, true, 0}, {{0, 0, 24, 0}, true, 0},
    {{20, 5, 4, 0}, true, 0}, {{24, 0, 0, 6}, true, 0},
};

START_TEST(times_are_learned_from_a_few_runs)
{
    struct rf_observation runs[] = {
        {0, 1, 1, 0, 0}, {0, 2, 1, 0, 0}, {0, 4, 1, 0, 0}, {0, 2, 2, 0, 0}, {0, 8, 2, 0, 0}};
    struct rf_timing timing;

    for (size_t i = 0; i < RF_COUNT_OF(runs); i++)
        runs[i].seconds = rf_timing_predict(&truths[_i], runs[i].world_size, runs[i].work);
    timing = rf_timing_fit(runs, RF_COUNT_OF(runs));
    for (uint32_t size = 1; size <= 16; size *= 2)
        ck_assert_double_eq_tol(
            rf_timing_predict(&timing, size, 4) / rf_timing_predict(&truths[_i], size, 4), 1, 0.02);
}
END_TEST

START_TEST(a_slow_candidate_on_two_gpus_is_no_sign_of_poor_scaling)
{
    const struct rf_observation runs[] = {{0, 1, 1, 10, 0}, {0, 1, 2, 20, 0}, {1, 1, 1, 15, 0},
                                          {1, 1, 2, 30, 0}, {2, 1, 1, 40, 0}, {2, 2, 2, 40, 0}};
    struct rf_timing timing = rf_timing_fit(runs, RF_COUNT_OF(runs));

    ck_assert_double_eq_tol(rf_timing_predict(&timing, 1, 4) / rf_timing_predict(&timing, 4, 4), 4,
                            0.1);
}
END_TEST

START_TEST(runs_on_one_gpu_alone_leave_the_hope_of_scaling)
{
    const struct rf_observation runs[] = {{0, 1, 1, 23, 0}, {1, 1, 1, 25, 0}, {2, 1, 1, 24, 0}};
    struct rf_timing timing = rf_timing_fit(runs, RF_COUNT_OF(runs));

    ck_assert_double_eq_tol(rf_timing_predict(&timing, 4, 2), 12, 0.1);
    ck_assert(timing.measured && !rf_timing_fit(runs, 0).measured);
}
END_TEST

/* The world sizes that the waiting attempts get, behind `running` that hold a GPU each. */
static uint32_t started_gpus(const struct rf_timing *timing, uint32_t running, double elapsed,
                             uint32_t waiting)
{
    struct rf_capacity capacity = capacity_of(8);
    struct rf_wave_attempt attempts[16];
    uint32_t gpus = 0;

    for (uint32_t i = 0; i < running + waiting; i++)
        attempts[i] =
            (struct rf_wave_attempt){i, 0xf, 1, 1, false, i < running, .elapsed = elapsed};
    ck_assert(rf_waves_decide(&(struct rf_situation){RF_STRATEGY_ADAPTIVE, &capacity, timing, 0,
                                                     attempts, running + waiting, false}));
    for (uint32_t i = running; i < running + waiting; i++)
        gpus += attempts[i].world_size;
    return gpus;
}

START_TEST(a_candidate_grows_only_where_that_pays)
{
    ck_assert_uint_eq(started_gpus(&truths[0], 0, 0, 1), 8);
    ck_assert_uint_eq(started_gpus(&truths[2], 0, 0, 1), 1);
    ck_assert_uint_eq(started_gpus(&truths[4], 0, 0, 1), 2);
    ck_assert_uint_eq(started_gpus(&truths[1], 0, 0, 3),
                      6); /* no second wave for 60 s of start-up */
}
END_TEST

/* On two GPUs, growing saves half of the work, and costs the imports. */
START_TEST(a_warm_candidate_grows_only_if_that_saves_more_than_a_cold_start)
{
    const struct rf_observation runs[] = {{0, 1, 1, 7, 5}, {1, 1, 1, 7, 5}, {2, 1, 1, 2, 0}};
    struct rf_timing timing = rf_timing_fit(runs, RF_COUNT_OF(runs));
    struct rf_capacity capacity = capacity_of(2);
    struct rf_wave_attempt attempt = {.sizes = 3, .work = _i == 1 ? 6 : 4, .slowness = 1};

    ck_assert_double_eq_tol(rf_timing_predict(&timing, 1, 1), 2, 1e-6);
    ck_assert_double_eq(timing.cold, 5);
    capacity.sizes[0].warm = _i == 2 ? 0 : 2;
    ck_assert(rf_waves_decide(
        &(struct rf_situation){RF_STRATEGY_ADAPTIVE, &capacity, &timing, 0, &attempt, 1, false}));
    ck_assert_uint_eq(attempt.world_size, _i == 0 ? 1 : 2);
}
END_TEST

START_TEST(it_waits_for_a_wave_that_is_ending_but_not_for_one_that_is_overdue)
{
    ck_assert_uint_eq(started_gpus(&truths[0], 7, 23.9, 4), 0);
    ck_assert_uint_eq(started_gpus(&truths[0], 7, 24.1, 4), 0);
    ck_assert_uint_eq(started_gpus(&truths[0], 7, 100, 4), 1);
}
END_TEST

/* Four wait for worlds of two, and a short one could be done on the free GPU by then. */
START_TEST(an_asynchronous_search_fills_a_gap_unless_that_ends_later)
{
    struct rf_capacity capacity = capacity_of(8);
    struct rf_wave_attempt attempts[12];
    uint32_t count = _i == 2 ? 11 : 12, started = 0;

    for (uint32_t i = 0; i < count; i++)
        attempts[i] =
            (struct rf_wave_attempt){i, 0xf, i < 11 ? 1 : 0.1, 1, false, i < 7, .elapsed = 23.9};
    ck_assert(rf_waves_decide(&(struct rf_situation){RF_STRATEGY_ADAPTIVE, &capacity, &truths[0], 0,
                                                     attempts, count, _i > 0}));
    for (uint32_t i = 7; i < count; i++)
        started |= attempts[i].world_size << attempts[i].candidate;
    ck_assert_uint_eq(started, _i == 1 ? 1U << 11 : 0);
}
END_TEST

START_TEST(what_starts_always_fits_and_something_does)
{
    uint64_t seed = _i;
    struct rf_capacity capacity = capacity_of(random_between(&seed, 1, 24));
    uint32_t count = random_between(&seed, 1, 40), gpus = 0, running = 0;
    struct rf_wave_attempt attempts[40];

    capacity.max_concurrent = random_between(&seed, 1, 30);
    for (uint32_t i = 0; i < count; i++)
        attempts[i] =
            (struct rf_wave_attempt){i,
                                     random_between(&seed, 1, (1U << capacity.size_count) - 1),
                                     random_between(&seed, 1, 4),
                                     random_between(&seed, 5, 20) / 10.0,
                                     random_between(&seed, 0, 5) == 0,
                                     0,
                                     .elapsed = 0};
    ck_assert(rf_waves_decide(&(struct rf_situation){_i % 3, &capacity, &RANDOM_OF(&seed, truths),
                                                     count, attempts, count, _i % 2}));
    for (uint32_t i = 0; i < count; i++) {
        EXPECT(!attempts[i].world_size || attempts[i].sizes & attempts[i].world_size,
               "a size is not allowed");
        gpus += attempts[i].world_size;
        running += attempts[i].world_size > 0;
    }
    ck_assert(running > 0 && running <= capacity.max_concurrent && gpus <= capacity.gpus);
}
END_TEST

/* Runs that took longer on more GPUs, and none on one. */
START_TEST(max_concurrent_holds_where_the_fit_predicts_no_time)
{
    const struct rf_timing timing = {.terms[RF_TERM_PER_DOUBLING] = 0.1, .measured = true};
    struct rf_capacity capacity = capacity_of(8);
    struct rf_wave_attempt attempts[3];
    uint32_t running = 0;

    capacity.max_concurrent = 2;
    for (uint32_t i = 0; i < 3; i++)
        attempts[i] =
            (struct rf_wave_attempt){.candidate = i, .sizes = 0xf, .work = 1, .slowness = 1};
    ck_assert(rf_waves_decide(
        &(struct rf_situation){RF_STRATEGY_ADAPTIVE, &capacity, &timing, 3, attempts, 3, false}));
    for (uint32_t i = 0; i < 3; i++)
        running += attempts[i].world_size > 0;
    ck_assert_uint_eq(running, 2);
}
END_TEST

START_TEST(the_ledger_keeps_worlds_together_and_nodes_whole)
{
    uint32_t free[] = {4, 2, 4};
    bool taken[3];

    ck_assert(rf_free_gpus_room(free, 3, 4, 2) == 5 && rf_free_gpus_room(free, 3, 4, 8) == 1);
    ck_assert(rf_free_gpus_take(free, 3, 4, 1, taken) && taken[1] && free[1] == 1);
    ck_assert(rf_free_gpus_take(free, 3, 4, 6, taken) && taken[0] && !taken[1] && taken[2]);
    ck_assert(!rf_free_gpus_take(free, 3, 4, 2, taken));
    ck_assert(free[0] == 1 && free[1] == 1 && free[2] == 1);
    ck_assert(rf_free_gpus_ranks_per_node(8, 6) == 4 && rf_free_gpus_ranks_per_node(5, 4) == 0);
}
END_TEST

/* Worlds come and go, as in a search. */
START_TEST(the_ledger_gives_no_gpu_twice)
{
    enum {
        NODES = 5,
        SLOTS = 12
    };
    uint64_t seed = (uint64_t)_i;
    uint32_t gpus = random_between(&seed, 1, 8), free[NODES], sizes[SLOTS] = {0}, started = 0;
    bool taken[SLOTS][NODES];

    for (uint32_t node = 0; node < NODES; node++)
        free[node] = gpus;
    for (int round = 0; round < 2000; round++) {
        uint32_t slot = random_between(&seed, 0, SLOTS - 1), held[NODES] = {0};
        uint32_t size = sizes[slot] ? 0 : random_between(&seed, 1, 2 * gpus);

        for (uint32_t node = 0; sizes[slot] && node < NODES; node++)
            free[node] += taken[slot][node] * rf_free_gpus_ranks_per_node(sizes[slot], gpus);
        sizes[slot] = size && rf_free_gpus_take(free, NODES, gpus, size, taken[slot]) ? size : 0;
        started += sizes[slot] > 0;
        for (slot = 0; slot < SLOTS; slot++) {
            uint32_t each = rf_free_gpus_ranks_per_node(sizes[slot], gpus), ranks = 0;

            for (uint32_t node = 0; sizes[slot] && node < NODES; node++) {
                held[node] += taken[slot][node] * each;
                ranks += taken[slot][node] * each;
            }
            EXPECT(ranks == sizes[slot], "a world of %u has %u GPUs", sizes[slot], ranks);
        }
        for (uint32_t node = 0; node < NODES; node++)
            EXPECT((uint64_t)held[node] + free[node] == gpus, "%u held and %u free of %u",
                   held[node], free[node], gpus);
    }
    ck_assert_uint_gt(started, 100);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, promotion_is_exact, promotions);
    ADD_TABLE(tests, what_is_no_fraction_is_refused, no_fractions);
    tcase_add_loop_test(tests, ties_go_to_the_earlier_candidate, 0, 2);
    tcase_add_test(tests, even_share_is_the_largest_size_that_keeps_the_batch);
    ADD_TABLE(tests, a_search_on_8_gpus_is_as_long_as_known, lengths);
    tcase_add_test(tests, twelve_begin_as_eight_on_one_gpu_and_four_on_two);
    tcase_add_loop_test(tests, adaptive_is_never_longer_than_the_other_strategies, 0, 100);
    ADD_TABLE(tests, times_are_learned_from_a_few_runs, truths);
    tcase_add_test(tests, a_slow_candidate_on_two_gpus_is_no_sign_of_poor_scaling);
    tcase_add_test(tests, runs_on_one_gpu_alone_leave_the_hope_of_scaling);
    tcase_add_test(tests, a_candidate_grows_only_where_that_pays);
    tcase_add_loop_test(tests, a_warm_candidate_grows_only_if_that_saves_more_than_a_cold_start, 0,
                        3);
    tcase_add_test(tests, it_waits_for_a_wave_that_is_ending_but_not_for_one_that_is_overdue);
    tcase_add_loop_test(tests, an_asynchronous_search_fills_a_gap_unless_that_ends_later, 0, 3);
    tcase_add_loop_test(tests, what_starts_always_fits_and_something_does, 0, 200);
    tcase_add_test(tests, max_concurrent_holds_where_the_fit_predicts_no_time);
    tcase_add_test(tests, the_ledger_keeps_worlds_together_and_nodes_whole);
    tcase_add_loop_test(tests, the_ledger_gives_no_gpu_twice, 0, 20);
}
