/* Against a stand-in for NVML: this shows how its answers are used, not that a driver gives them.
 */
#include <stdlib.h>

#include "lib/node/nvml.h"
#include "tests/lib/node/machine.h"
#include "tests/lib/node/nvml_stand_in.h"

static const struct {
    struct nvml_stand_in driver;
    uint32_t gpus;
    const char *error;
} drivers[] = {
    {{0}, 4, NULL},
    {{.init_status = STAND_IN_DRIVER_NOT_LOADED}, 0, NULL},
    /* A broken driver must not pass for a machine without GPUs. */
    {{.init_status = STAND_IN_VERSION_MISMATCH}, 0, "version mismatch; check nvidia-smi"},
    {{.query_status = STAND_IN_GPU_IS_LOST}, 0, "cannot list its GPUs"},
};

START_TEST(the_count_of_gpus)
{
    struct rf_message error;
    uint32_t count = 99;

    nvml_stand_in = drivers[_i].driver;
    ck_assert_int_eq(rf_nvml_count_gpus(&count, &error), !drivers[_i].error);
    ck_assert_uint_eq(count, drivers[_i].gpus);
    if (drivers[_i].error)
        expect_within(error.text, drivers[_i].error);
    ck_assert(nvml_stand_in.starts == 1 && nvml_stand_in.open_sessions == 0);
}
END_TEST

static const struct {
    struct nvml_stand_in driver;
    const char *ids;
    const char *near[2];
} places[] = {
    {{0}, "0,1", {"96-127", "64-95"}},
    {{0}, "3, 0,1,2", {"0-31", "96-127"}},
    {{0}, "GPU-2,MIG-0", {"32-63", "96-127"}},
    {{0}, "2", {"32-63", ""}},
    {{0}, "4,1", {"", "64-95"}},
    {{0}, "GPU-9,MIG-9", {"", ""}},
    {{0}, "-1,0", {"", ""}},
    {{0}, NULL, {"", ""}},
    {{.init_status = STAND_IN_DRIVER_NOT_LOADED}, "0,1", {"", ""}},
    {{.query_status = STAND_IN_NOT_SUPPORTED}, "0,1", {"", ""}},
};

START_TEST(the_cpus_near_each_visible_gpu)
{
    struct rf_binding *binding = rf_binding_create(2);

    nvml_stand_in = places[_i].driver;
    rf_nvml_locate_gpus(places[_i].ids, NULL, binding);
    expect_cpus(binding->ranks[0].near_gpu, places[_i].near[0]);
    expect_cpus(binding->ranks[1].near_gpu, places[_i].near[1]);
    ck_assert_int_eq(nvml_stand_in.open_sessions, 0);
    rf_binding_destroy(binding);
}
END_TEST

static const struct {
    const char *ids, *order;
    const char *near[2];
} mixed_places[] = {
    /* GPU 3, which is not listed, may be CUDA's first. */
    {"0,1", NULL, {"", ""}},
    {"0,1,2,3", "FASTEST_FIRST", {"", ""}},
    {"0,1", "PCI_BUS_ID", {"96-127", "64-95"}},
    {"GPU-2,MIG-0", NULL, {"32-63", "96-127"}},
};

START_TEST(among_mixed_models_an_index_counts_only_in_the_order_of_the_bus)
{
    struct rf_binding *binding = rf_binding_create(2);

    nvml_stand_in = (struct nvml_stand_in){0};
    setenv("NVML_STAND_IN_GPUS", "3:model=2", 1);
    rf_nvml_locate_gpus(mixed_places[_i].ids, mixed_places[_i].order, binding);
    unsetenv("NVML_STAND_IN_GPUS");
    expect_cpus(binding->ranks[0].near_gpu, mixed_places[_i].near[0]);
    expect_cpus(binding->ranks[1].near_gpu, mixed_places[_i].near[1]);
    rf_binding_destroy(binding);
}
END_TEST

START_TEST(ranks_are_bound_where_nvml_puts_their_gpus)
{
    hwloc_topology_t topology = machine_create((struct machine_shape){2, 64, 1, 4});
    struct rf_binding *binding = rf_binding_create(2);
    hwloc_bitmap_t step = cpus_of("0-7,64-71");

    nvml_stand_in = (struct nvml_stand_in){0};
    rf_nvml_locate_gpus("1,GPU-3", NULL, binding);
    ck_assert(rf_binding_divide(binding, topology, step));
    expect_cpus(binding->ranks[0].cpus, "64-71");
    expect_cpus(binding->ranks[1].cpus, "0-7");
    hwloc_bitmap_free(step);
    rf_binding_destroy(binding);
    hwloc_topology_destroy(topology);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, the_count_of_gpus, drivers);
    ADD_TABLE(tests, the_cpus_near_each_visible_gpu, places);
    ADD_TABLE(tests, among_mixed_models_an_index_counts_only_in_the_order_of_the_bus, mixed_places);
    tcase_add_test(tests, ranks_are_bound_where_nvml_puts_their_gpus);
}
