#include "planner/ranks/shares.h"
#include "tests/planner/support/suite.h"

/* A rank that needs more than one has workers. */
static const struct {
    uint32_t units;
    uint32_t needs[4];
    uint32_t given[4];
} divisions[] = {
    {24, {6, 6, 6, 6}, {6, 6, 6, 6}}, {12, {6, 1, 1, 1}, {9, 1, 1, 1}},
    {17, {6, 1, 6, 1}, {8, 1, 7, 1}}, {10, {1, 1, 1, 1}, {3, 3, 2, 2}},
    {23, {6, 6, 6, 6}, {6, 6, 6, 5}}, {8, {1, 9, 1, 9}, {1, 3, 1, 3}},
    {4, {9, 1, 9, 1}, {1, 1, 1, 1}},
};

START_TEST(by_need_with_spares_to_the_loaders)
{
    struct rf_share shares[4];

    for (size_t i = 0; i < RF_COUNT_OF(shares); i++)
        shares[i] = (struct rf_share){divisions[_i].needs[i], divisions[_i].needs[i] > 1, 0};
    rf_shares_divide(divisions[_i].units, shares, RF_COUNT_OF(shares));
    for (size_t i = 0; i < RF_COUNT_OF(shares); i++)
        ck_assert_uint_eq(shares[i].given, divisions[_i].given[i]);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, by_need_with_spares_to_the_loaders, divisions);
}
