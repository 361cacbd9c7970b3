#include "planner/cluster/node_set.h"

#include <stdlib.h>

#include "planner/cluster/node_choice.h"
#include "tests/planner/support/cluster.h"
#include "tests/planner/support/job.h"

static const node_group nodes[] = {
    {"n[1-3]", "gpu:1", "a", 8, 1, 0, false},
    {"n[4-6]", "gpu:1", "b", 8, 1, 0, false},
    {"n[7-9]", "gpu:1", "a,c", 8, 1, 0, false},
    {"n[10-150]", "gpu:1", "b,c", 8, 1, 0, false},
    {"r[1-2]x[08-11],head,m[1-2]-ib", "gpu:1", NULL, 8, 1, 0, false},
    {0},
};

static void expect_set(const struct rf_cluster *cluster, const uint64_t *set, const char *list)
{
    struct rf_text text = RF_TEXT(4096);

    rf_node_set_write(cluster, set, &text);
    ck_assert_str_eq(text.data, list);
}

static const char *const lists[][2] = {
    {"n5", "n5"},
    {"n[3,1-2]", "n[1-3]"},
    {"n[1,3,5-6]", "n[1,3,5-6]"},
    {"n[8-130]", "n[8-9,10-99,100-130]"},
    {"r[1-2]x[09-10],head", "head,r1x[09-10],r2x[09-10]"},
    {"m[1-2]-ib,n1", "n1,m1-ib,m2-ib"},
    {"n[149-200],nowhere,n01", "n[149-150]"},
    {"n[1-", ""},
};

START_TEST(a_list_is_read_and_written)
{
    struct rf_cluster *cluster = cluster_of(nodes, (struct rf_cluster_tables){0});
    uint64_t set[4] = {0};

    rf_node_set_add_list(cluster, set, lists[_i][0]);
    expect_set(cluster, set, lists[_i][1]);
    rf_cluster_destroy(cluster);
}
END_TEST

START_TEST(any_set_reads_back_as_it_was_written)
{
    struct rf_cluster *cluster = cluster_of(nodes, (struct rf_cluster_tables){0});
    unsigned seed = (unsigned)_i;
    struct rf_text text = RF_TEXT(4096);
    uint64_t set[4] = {0}, again[4] = {0};

    for (uint32_t node = 0; node < cluster->node_count; node++)
        if (rand_r(&seed) % 20 <= _i)
            rf_node_set_add(set, node);
    rf_node_set_write(cluster, set, &text);
    rf_node_set_add_list(cluster, again, text.data);
    EXPECT(memcmp(set, again, sizeof(set)) == 0, "%s differs", text.data);
    rf_cluster_destroy(cluster);
}
END_TEST

/* The nodes n[1-12] that are allowed, and those that the job has to have some of. */
static const char *const constraints[][3] = {
    {"a", "n[1-3,7-9]", ""},
    {"a&c", "n[7-9]", ""},
    {"a,c", "n[7-9]", ""},
    {"a|c", "n[1-3,7-9,10-12]", ""},
    {"a|b&c", "n[7-9,10-12]", ""},
    {"a|(b&c)", "n[1-3,7-9,10-12]", ""},
    {"a&c|b", "n[4-9,10-12]", ""},
    {"c&[a|nothing]", "n[7-9]", ""},
    {"nothing", "", ""},
    {"a*2", "n[1-9,10-12]", "n[1-3,7-9]"},
    {"c&[(a&c)*1&b*2]", "n[7-9,10-12]", "n[4-9,10-12]"},
};

START_TEST(a_constraint_is_read_as_slurm_reads_it)
{
    struct rf_cluster *cluster = cluster_of(nodes, (struct rf_cluster_tables){0});
    struct rf_job_flags flags = {.constraint = constraints[_i][0]};
    uint64_t shown[4] = {0};
    struct rf_node_choice choice;
    struct rf_message error;

    EXPECT(rf_node_choice_make(cluster, &flags, &choice, &error), "%s", error.text);
    rf_node_set_add_list(cluster, shown, "n[1-12]");
    for (size_t i = 0; i < rf_node_set_words(cluster); i++) {
        choice.allowed[i] &= shown[i];
        choice.wanted[i] &= shown[i];
    }
    expect_set(cluster, choice.allowed, constraints[_i][1]);
    expect_set(cluster, choice.wanted, constraints[_i][2]);
    rf_node_choice_clear(&choice);
    rf_cluster_destroy(cluster);
}
END_TEST

static const struct {
    struct rf_job_flags flags;
    const char *message;
} unreadable[] = {
    {{.constraint = "(a"}, "cannot read --constraint=(a"},
    {{.constraint = "a)"}, "cannot read --constraint=a)"},
    {{.constraint = "((((a))))"}, "cannot read"},
    {{.excluded_nodes = "n[1-9999999]"}, "--exclude has more than 65536 nodes"},
    {{.reservations = "none"}, "there is no reservation 'none'"},
};

START_TEST(flags_that_cannot_be_read_are_named)
{
    struct rf_cluster *cluster = cluster_of(nodes, (struct rf_cluster_tables){0});
    struct rf_node_choice choice;
    struct rf_message error;

    ck_assert(!rf_node_choice_make(cluster, &unreadable[_i].flags, &choice, &error));
    expect_within(error.text, unreadable[_i].message);
    rf_node_choice_clear(&choice);
    rf_cluster_destroy(cluster);
}
END_TEST

START_TEST(nodes_that_differ_a_little_in_memory_are_one_shape)
{
    struct rf_cluster *cluster =
        cluster_of((node_group[]){{"a", "gpu:4", NULL, 32, 1, 257000, false},
                                  {"b", "gpu:4", NULL, 32, 1, 256900, false},
                                  {"c", "gpu:4", NULL, 32, 1, 128000, false},
                                  {"d", NULL, NULL, 32, 1, 128000, false},
                                  {0}},
                   (struct rf_cluster_tables){0});

    ck_assert_uint_eq(cluster->shape_count, 2);
    ck_assert_uint_eq(cluster->partitions[0].shapes[0].nodes, 2);
    ck_assert_uint_eq(cluster->partitions[0].shapes[0].shape->least_memory, 256900);
    rf_cluster_destroy(cluster);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, a_list_is_read_and_written, lists);
    tcase_add_loop_test(tests, any_set_reads_back_as_it_was_written, 0, 20);
    ADD_TABLE(tests, a_constraint_is_read_as_slurm_reads_it, constraints);
    ADD_TABLE(tests, flags_that_cannot_be_read_are_named, unreadable);
    tcase_add_test(tests, nodes_that_differ_a_little_in_memory_are_one_shape);
}
