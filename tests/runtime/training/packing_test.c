#include <rankfit.h>

#include "tests/planner/support/suite.h"

#define X RANKFIT_IGNORED_LABEL
#define EXPECT_ARRAY(array, type, ...)                             \
    do {                                                           \
        static const type expected[] = {__VA_ARGS__};              \
        ck_assert(memcmp(array, expected, sizeof(expected)) == 0); \
    } while (0)

enum {
    ROOM = 16
};

static const int64_t first[] = {1, 2, 3, 4, 5, 6, 7, 8},
                     second[] = {11, 12, 13, 14, 15, 16, 17, 18};

static struct rankfit_forward empty_forward(void)
{
    static int64_t tokens[ROOM], labels[ROOM], positions[ROOM];
    static int32_t boundaries[ROOM];
    static bool padding[ROOM];

    return (struct rankfit_forward){ROOM, tokens,     labels, positions, padding,
                                    NULL, boundaries, ROOM,   0};
}

START_TEST(boundaries_go_on_and_positions_restart)
{
    const struct rankfit_pack packs[] = {{8, first, NULL, NULL, (int32_t[]){0, 3, 8}, 3},
                                         {8, second, first, NULL, (int32_t[]){0, 2, 8}, 3}};
    struct rankfit_forward joined = empty_forward();

    ck_assert(!rankfit_join_packs(packs, 2, &joined));
    ck_assert(joined.length == 16 && joined.boundary_count == 5 && joined.max_length == 6);
    EXPECT_ARRAY(joined.boundaries, int32_t, 0, 3, 8, 10, 16);
    EXPECT_ARRAY(joined.tokens, int64_t, 1, 2, 3, 4, 5, 6, 7, 8, 11, 12, 13, 14, 15, 16, 17, 18);
    EXPECT_ARRAY(joined.positions, int64_t, 0, 1, 2, 0, 1, 2, 3, 4, 0, 1, 0, 1, 2, 3, 4, 5);
    EXPECT_ARRAY(joined.labels, int64_t, 2, 3, X, 5, 6, 7, 8, X, 1, 2, 3, 4, 5, 6, 7, 8);
    ck_assert_ptr_null(memchr(joined.padding, true, 16));
}
END_TEST

START_TEST(padding_is_masked_wherever_it_lies)
{
    const struct rankfit_pack packs[] = {
        {8, first, second, NULL, (int32_t[]){0, 3, 6}, 3},
        {8, second, NULL, (bool[]){1, 1, 0, 0, 1, 0, 0, 1}, NULL, 0}};
    struct rankfit_forward joined = empty_forward();

    ck_assert(!rankfit_join_packs(packs, 2, &joined));
    ck_assert_uint_eq(joined.boundary_count, 5);
    EXPECT_ARRAY(joined.boundaries, int32_t, 0, 3, 6, 8, 16);
    EXPECT_ARRAY(joined.padding, bool, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 0, 0, 1, 0, 0, 1);
    EXPECT_ARRAY(joined.positions, int64_t, 0, 1, 2, 0, 1, 2, 0, 0, 0, 0, 0, 1, 0, 2, 3, 0);
    EXPECT_ARRAY(joined.labels, int64_t, 11, 12, 13, 14, 15, 16, X, X, X, X, 14, 16, X, 17, X, X);
}
END_TEST

START_TEST(empty_packs_and_sequences_are_left_out)
{
    const struct rankfit_pack packs[] = {{0},
                                         {4, first, NULL, NULL, (int32_t[]){0, 0, 4, 4}, 4},
                                         {2, first, NULL, NULL, (int32_t[]){0}, 1}};
    struct rankfit_forward joined = empty_forward();

    joined.length = 6;
    joined.boundary_count = 3;
    ck_assert(!rankfit_join_packs(packs, 3, &joined));
    EXPECT_ARRAY(joined.boundaries, int32_t, 0, 4, 6);
    EXPECT_ARRAY(joined.padding, bool, 0, 0, 0, 0, 1, 1);
    ck_assert(!rankfit_join_packs(NULL, 0, &joined));
    ck_assert(joined.length == 0 && joined.boundary_count == 1);
}
END_TEST

static const struct {
    size_t length;
    int32_t boundaries[3];
    size_t boundary_count, room;
    const char *message;
} refusals[] = {
    {8, {3, 8}, 2, ROOM, "of pack 1 do not start with 0"},
    {8, {0}, 0, ROOM, "of pack 1 do not start with 0"},
    {8, {0, 5, 3}, 3, ROOM, "fall from 5 to 3; give the end of each sequence"},
    {8, {0, -1}, 2, ROOM, "fall from 0 to -1"},
    {8, {0, 9}, 2, ROOM, "end at 9, and it has 8 tokens"},
    {8, {0, 3, 8}, 3, 3, "room for 16 tokens and 3 boundaries; give it 16 and 4"},
    {9, {0, 8}, 2, ROOM, "give it 17 and 4"},
    {INT32_MAX, {0}, 1, ROOM, "more than 2147483647 tokens"},
};

START_TEST(bad_packs_are_refused_before_anything_is_written)
{
    const struct rankfit_pack packs[] = {
        {8, first, NULL, NULL, NULL, 0},
        {refusals[_i].length, second, NULL, NULL, refusals[_i].boundaries,
         refusals[_i].boundary_count},
    };
    struct rankfit_forward joined = empty_forward();

    joined.boundary_count = refusals[_i].room;
    joined.tokens[0] = -1;
    ck_assert_int_eq(rankfit_join_packs(packs, 2, &joined), RANKFIT_ERROR_ARGUMENT);
    expect_within(rankfit_last_error(), refusals[_i].message);
    ck_assert(joined.length == ROOM && joined.tokens[0] == -1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, boundaries_go_on_and_positions_restart);
    tcase_add_test(tests, padding_is_masked_wherever_it_lies);
    tcase_add_test(tests, empty_packs_and_sequences_are_left_out);
    ADD_TABLE(tests, bad_packs_are_refused_before_anything_is_written, refusals);
}
