#include <rankfit.h>

#include "job.h"
#include "tests/planner/support/suite.h"

#define FOUR_RANKS "RANK=1 WORLD_SIZE=4 "
#define PLANNED FOUR_RANKS "RANKFIT_GLOBAL_BATCH=64 RANKFIT_MICRO_BATCH=4"

/* Global, micro, accumulation steps, data-parallel size, per rank. */
static const struct {
    const char *job;
    struct rankfit_geometry given, resolved;
} resolutions[] = {
    {"", {0, 4, 2, 8, 0}, {64, 4, 2, 8, 8}},
    {"", {64, 0, 2, 8, 0}, {64, 4, 2, 8, 8}},
    {"", {64, 4, 0, 8, 0}, {64, 4, 2, 8, 8}},
    {"", {64, 4, 2, 0, 0}, {64, 4, 2, 8, 8}},
    {"", {64, 4, 0, 0, 8}, {64, 4, 2, 8, 8}},
    {"", {64, 0, 0, 0, 0}, {64, 64, 1, 1, 64}},
    {FOUR_RANKS, {64, 0, 0, 0, 0}, {64, 16, 1, 4, 16}},
    {FOUR_RANKS, {0, 4, 0, 0, 0}, {16, 4, 1, 4, 4}},
    {FOUR_RANKS, {0, 0, 2, 0, 6}, {24, 3, 2, 4, 6}},
    {FOUR_RANKS "RANKFIT_TENSOR_PARALLEL=2", {64, 4, 0, 0, 0}, {64, 4, 8, 2, 32}},
    {PLANNED, {0}, {64, 4, 4, 4, 16}},
    {PLANNED, {32, 0, 0, 0, 0}, {32, 4, 2, 4, 8}},
    {PLANNED, {0, 8, 0, 0, 0}, {64, 8, 2, 4, 16}},
    {PLANNED, {0, 0, 8, 0, 0}, {64, 2, 8, 4, 16}},
    {PLANNED, {0, 3, 1, 0, 0}, {12, 3, 1, 4, 3}},
};

START_TEST(what_is_missing_is_derived_or_comes_from_the_job)
{
    struct rankfit_geometry geometry = resolutions[_i].given;

    enter_job(resolutions[_i].job);
    ck_assert_msg(!rankfit_geometry_resolve(&geometry), "%s", rankfit_last_error());
    ck_assert_mem_eq(&geometry, &resolutions[_i].resolved, sizeof(geometry));
}
END_TEST

static const struct {
    const char *job;
    struct rankfit_geometry given;
    const char *message;
} refusals[] = {
    {"", {0}, "there is no batch size"},
    {"", {100, 8, 0, 4, 0}, "100 does not divide into 4 ranks x micro-batch 8; use 96 or 128"},
    {"", {16, 8, 0, 4, 0}, "16 does not divide into 4 ranks x micro-batch 8; use 32"},
    {"", {10, 0, 0, 4, 0}, "10 does not divide into 4 ranks; use 8 or 12"},
    {"", {20, 0, 3, 2, 0}, "2 ranks x 3 accumulation steps; use 18 or 24"},
    {"", {64, 4, 2, 4, 0}, "64 is not 4 ranks x 8 samples; use 32"},
    {"", {60, 4, 2, 0, 0}, "60 is not a multiple of the 8 samples per rank"},
    {"", {0, 4, 2, 1, 12}, "per rank 12 is not micro-batch 4 x 2 accumulation steps"},
    {"", {0, 5, 0, 1, 12}, "per rank 12 is not a multiple of micro-batch 5"},
    {"", {0, 0, 5, 1, 12}, "per rank 12 is not a multiple of 5 accumulation steps"},
    {"", {0, 1 << 16, 1 << 16, 1, 0}, "more than 4294967295"},
    {"", {0, 1 << 16, 1, 1 << 16, 0}, "more than 4294967295"},
    {PLANNED, {24, 0, 0, 0, 0}, "micro-batch 4 (from RANKFIT_MICRO_BATCH); use 16 or 32"},
    {PLANNED, {0, 3, 0, 0, 0}, "64 (from RANKFIT_GLOBAL_BATCH) does not divide"},
    {"RANKFIT_GLOBAL_BATCH=lots", {0}, "RANKFIT_GLOBAL_BATCH is 'lots'"},
    {FOUR_RANKS "RANKFIT_TENSOR_PARALLEL=3", {12, 0, 0, 0, 0}, "does not divide the 4 ranks"},
};

START_TEST(a_contradiction_is_refused)
{
    struct rankfit_geometry geometry = refusals[_i].given;

    enter_job(refusals[_i].job);
    ck_assert_int_lt(rankfit_geometry_resolve(&geometry), 0);
    expect_within(rankfit_last_error(), refusals[_i].message);
    ck_assert_mem_eq(&geometry, &refusals[_i].given, sizeof(geometry));
}
END_TEST

static bool keeps(uint32_t given, uint32_t solved)
{
    return !given || given == solved;
}

static bool fits(struct rankfit_geometry given, uint32_t micro, uint32_t steps, uint32_t ranks)
{
    return keeps(given.global_batch_size, micro * steps * ranks) &&
           keeps(given.micro_batch_size, micro) && keeps(given.accumulation_steps, steps) &&
           keeps(given.data_parallel_size, ranks) &&
           keeps(given.batch_size_per_rank, micro * steps);
}

enum {
    LIMIT = 9
};

static bool has_solution(struct rankfit_geometry given)
{
    for (uint32_t i = 0; i < LIMIT * LIMIT * LIMIT; i++)
        if (fits(given, i % LIMIT + 1, i / LIMIT % LIMIT + 1, i / LIMIT / LIMIT + 1))
            return true;
    return false;
}

START_TEST(every_small_geometry_is_solved_exactly_if_it_can_be)
{
    for (uint32_t i = 0; i < LIMIT * LIMIT * LIMIT * LIMIT * LIMIT; i++) {
        uint32_t digits[5], rest = i;
        struct rankfit_geometry given, solved;
        bool solvable;

        for (int k = 0; k < 5; k++, rest /= LIMIT)
            digits[k] = rest % LIMIT;
        solved = given =
            (struct rankfit_geometry){digits[0], digits[1], digits[2], digits[3], digits[4]};
        solvable = (digits[0] || digits[1] || digits[4]) && has_solution(given);
        EXPECT(rankfit_geometry_solve(&solved) == solvable, "case %u", i);
        EXPECT(!solvable || (fits(given, solved.micro_batch_size, solved.accumulation_steps,
                                  solved.data_parallel_size) &&
                             fits(solved, solved.micro_batch_size, solved.accumulation_steps,
                                  solved.data_parallel_size)),
               "case %u", i);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, what_is_missing_is_derived_or_comes_from_the_job, resolutions);
    ADD_TABLE(tests, a_contradiction_is_refused, refusals);
    tcase_add_test(tests, every_small_geometry_is_solved_exactly_if_it_can_be);
}
