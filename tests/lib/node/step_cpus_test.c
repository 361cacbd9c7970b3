#include "lib/node/step_cpus.h"
#include "tests/lib/node/machine.h"

/* On 8 cores of 2 threads: core n has the CPUs n and n + 8. */
static const struct {
    const char *own;
    struct rf_step_facts facts;
    const char *step;
} steps[] = {
    {"0-3", {NULL, NULL, NULL}, "0-3"},

    /* The masks of the node's tasks. */
    {"0,8", {"0x0101,0x0202,0x0404", NULL, NULL}, "0-2,8-10"},
    {"2-3", {"0x3,0xC", NULL, NULL}, "0-3"},
    {"64", {"0x10000000000000000,0x00000000000000001", NULL, NULL}, "0,64"},
    /* A list without the task's own mask is another step's. */
    {"4-5", {"0x3,0xC", NULL, NULL}, "4-5"},
    {"0", {"0x3,0xC", NULL, NULL}, "0"},
    {"0-1", {"0x3,0xg", NULL, NULL}, "0-1"},
    {"0-1", {"0x3,12", NULL, NULL}, "0-1"},
    {"0-1", {"0x3,0xf...f", NULL, NULL}, "0-1"},
    {"0-1", {"", NULL, NULL}, "0-1"},

    /* The step's cores, where the masks cover only a part of them. */
    {"2", {"0x4,0x8", "2-3", "4"}, "2-3,10-11"},
    {"1,9", {NULL, "1,5-6", "6"}, "1,5-6,9,13-14"},
    /* Cores that do not match the count or the mask are numbered in some other way. */
    {"2", {"0x4,0x8", "2-3", "2"}, "2-3"},
    {"0", {NULL, "2-3", "4"}, "0"},
    {"7", {NULL, "7-8", "4"}, "7"},
    {"2", {NULL, "2-", "12"}, "2"},
    {"2", {NULL, "two", "2"}, "2"},
    {"2", {NULL, "2-3", NULL}, "2"},
};

START_TEST(a_tasks_mask_is_widened_to_the_step_and_no_further)
{
    hwloc_topology_t topology = machine_create((struct machine_shape){2, 4, 2, 2});
    hwloc_bitmap_t cpus = cpus_of(steps[_i].own);

    rf_step_cpus_widen(topology, &steps[_i].facts, cpus);
    expect_cpus(cpus, steps[_i].step);
    hwloc_bitmap_free(cpus);
    hwloc_topology_destroy(topology);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, a_tasks_mask_is_widened_to_the_step_and_no_further, steps);
}
