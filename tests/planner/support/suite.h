/* What every test program shares. Each file defines add_tests; main is in suite.c. */
#ifndef RANKFIT_TESTS_PLANNER_SUPPORT_SUITE_H
#define RANKFIT_TESTS_PLANNER_SUPPORT_SUITE_H

#include <check.h>
#include <string.h>

#include "lib/base/arithmetic.h"

void add_tests(TCase *tests);

/* Runs the test once per row, with the row's index in Check's _i. */
#define ADD_TABLE(tests, test, rows) tcase_add_loop_test(tests, test, 0, RF_COUNT_OF(rows))

/* ck_assert_msg for hot loops: Check writes to a file for each assertion that holds. */
#define EXPECT(condition, ...)         \
    do {                               \
        if (!(condition))              \
            ck_abort_msg(__VA_ARGS__); \
    } while (0)

void expect_within(const char *text, const char *part);

/* The same numbers on every machine, from `least` to `most`. */
uint32_t random_between(uint64_t *seed, uint32_t least, uint32_t most);

#define RANDOM_OF(seed, array) (array)[random_between(seed, 0, RF_COUNT_OF(array) - 1)]

/* Overwrites, inserts or cuts at a few places, with characters from `alphabet`. */
void damage(uint64_t *seed, char *text, size_t size, const char *alphabet);

#endif
