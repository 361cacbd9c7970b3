#include "planner/request/nodelist.h"
#include "tests/planner/support/suite.h"

static const struct {
    const char *list;
    const char *hosts;
} lists[] = {
    {"linux[1,2]", "linux1 linux2"},
    {"r[1-2]n[08-09]", "r1n08 r1n09 r2n08 r2n09"},
    {"n[098-100]", "n098 n099 n100"},
    {"n[3,1]", "n3 n1"},
    {"n[9-10,007]", "n9 n10 n007"},
    {"login,gpu-a[1-2].ib,x7", "login gpu-a1.ib gpu-a2.ib x7"},
    {"[0-1,5]", "0 1 5"},
    /* Malformed. */
    {"", ""},
    {NULL, ""},
    {"n[1-2", ""},
    {"n1-2]", ""},
    {"n[]", ""},
    {"n[2-1]", ""},
    {"n[a-b]", ""},
    {"n[[1]]", ""},
    {"n[0-2147483647]", ""},
    {"n[1-65536]m[1-65536]k[1-65536]j[1-65536]", ""},
};

START_TEST(the_hosts_of_a_list)
{
    char buffer[128], host[RF_HOST_SIZE];
    struct rf_text hosts = rf_text_in(buffer, sizeof(buffer));
    uint32_t count = 0;

    for (; rf_nodelist_host(lists[_i].list, count, host); count++)
        rf_text_add(&hosts, "%s%s", count ? " " : "", host);
    ck_assert_str_eq(buffer, lists[_i].hosts);
    ck_assert_uint_eq(rf_nodelist_count(lists[_i].list), count);
}
END_TEST

START_TEST(a_huge_list_is_not_expanded)
{
    char host[RF_HOST_SIZE];

    ck_assert_uint_eq(rf_nodelist_count("r[1-4000]n[1-4000]"), 16000000);
    ck_assert(rf_nodelist_host("r[1-4000]n[1-4000]", 15999999, host));
    ck_assert_str_eq(host, "r4000n4000");
}
END_TEST

START_TEST(a_damaged_list_has_as_many_hosts_as_it_counts)
{
    uint64_t seed = 11;

    for (int round = 0; round < 5000; round++) {
        char list[64] = "a,r[1-2]n[08-09,4],b[7]", host[RF_HOST_SIZE];
        uint32_t count;

        damage(&seed, list, sizeof(list), "[],-09n");
        count = rf_nodelist_count(list);
        EXPECT(!count || (rf_nodelist_host(list, count - 1, host) &&
                          !rf_nodelist_host(list, count, host)),
               "%s", list);
    }
}
END_TEST

static const struct {
    const char *text;
    uint32_t counts[3]; /* zeros if it is not a list of three */
} counts[] = {
    {"72(x2),36", {72, 72, 36}},
    {"36,72(x2)", {36, 72, 72}},
    {"25(x3)", {25, 25, 25}},
    {"1,2,3", {1, 2, 3}},
    {"72(x2)", {0}},
    {"72(x2),36(x2)", {0}},
    {"72(x4294967299)", {0}},
    {"72(x3", {0}},
    {"72(3)", {0}},
    {NULL, {0}},
};

START_TEST(counts_per_node)
{
    uint32_t found[3];

    ck_assert_int_eq(rf_counts_per_node(counts[_i].text, found, 3), counts[_i].counts[0] != 0);
    if (counts[_i].counts[0])
        ck_assert_mem_eq(found, counts[_i].counts, sizeof(found));
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, the_hosts_of_a_list, lists);
    tcase_add_test(tests, a_huge_list_is_not_expanded);
    tcase_add_test(tests, a_damaged_list_has_as_many_hosts_as_it_counts);
    ADD_TABLE(tests, counts_per_node, counts);
}
