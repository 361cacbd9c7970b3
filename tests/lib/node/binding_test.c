#include <sched.h>
#include <stdlib.h>

#include "lib/node/step_binding.h"
#include "tests/lib/node/machine.h"
#include "tests/planner/support/job.h"

#define UNKNOWN '?'

/* `gpus` has a character per rank: the NUMA node of its GPU. */
static void locate_gpus(struct rf_binding *binding, hwloc_topology_t topology, const char *gpus)
{
    for (uint32_t i = 0; i < binding->count; i++) {
        hwloc_obj_t node = hwloc_get_obj_by_type(topology, HWLOC_OBJ_NUMANODE, gpus[i] - '0');

        if (gpus[i] != UNKNOWN)
            hwloc_bitmap_copy(binding->ranks[i].near_gpu, node->cpuset);
    }
}

static const struct {
    struct machine_shape shape;
    const char *gpus;
    const char *step; /* its CPUs */
    const char *flags;
    const char *cpus; /* of the first ranks; NULL if none is bound */
} nodes[] = {
    /* Real nodes, with the whole node in the step. */
    {{1, 64, 1, 4}, "3210", "0-63", W("4", 6), "48-63 32-47 16-31 0-15"},
    {{2, 56, 2, 2},
     "00001111",
     "0-223",
     W("8", 6),
     "0-13,112-125 14-27,126-139 28-41,140-153 42-55,154-167 56-69,168-181"},
    {{2, 24, 2, 8},
     "3175",
     "0-95",
     W("4", 6),
     "0-5,18-23,48-53,66-71 6-17,54-65 24-29,42-47,72-77,90-95 30-41,78-89"},
    {{2, 64, 1, 8},
     "33117755",
     "0-127",
     W("8", 6),
     "0-7,48-55 8-15,56-63 16-23,32-39 24-31,40-47 64-71,112-119"},

    /* GPUs that are all on one socket, or nowhere known. */
    {{2, 8, 1, 2}, "1111", "0-15", W("4", 4), "0-1,8-9 2-3,10-11 4-5,12-13 6-7,14-15"},
    {{2, 8, 1, 2}, "????", "0-15", W("4", 4), "0-3 4-7 8-11 12-15"},
    {{2, 8, 1, 2}, "?0", "0-15", W("2", 8), "8-15 0-7"},

    /* A step that has a part of the node. */
    {{2, 8, 1, 2}, "10", "4-11", W("2", 4), "8-11 4-7"},
    {{2, 8, 1, 2}, "11", "0-7", W("2", 4), "0-3 4-7"},
    {{2, 52, 2, 2}, "????", "0-22", W("4", 6), "0-5 6-11 12-17 18-22"},
    {{2, 52, 2, 2},
     "????",
     "0-11,104-114",
     W("4", 6),
     "0-2,104-106 3-5,107-109 6-8,110-112 9-11,113-114"},

    /* By need, with the spares going to the ranks that load. */
    {{1, 32, 1, 1}, "0000", "0-11", W("8", 6) "--dp-tensor-parallel=4", "0-8 9 10 11"},
    {{1, 32, 1, 1},
     "0000",
     "0-19",
     W("8", 6) "--dp-tensor-parallel=2 --dp-rank-cpus=2",
     "0-7 8-9 10-17 18-19"},
    {{1, 8, 2, 1}, "0000", "0-15", W("4", 6) "--dp-tensor-parallel=4", "0-4,8-12 5,13 6,14 7,15"},
    {{1, 8, 1, 1}, "0000", "0-7", W("4", 0), "0-1 2-3 4-5 6-7"},

    /* With fewer cores than ranks, threads; with fewer threads too, no binding. */
    {{1, 2, 2, 1}, "0000", "0-3", W("4", 6), "0 2 1 3"},
    {{1, 8, 1, 1}, "0000", "0-2", W("4", 6), NULL},
    {{1, 8, 1, 1}, "00", "7-99", W("2", 6), NULL},
};

START_TEST(each_rank_gets_its_share_near_its_gpu)
{
    hwloc_topology_t topology = machine_create(nodes[_i].shape);
    struct rf_binding *binding = rf_binding_create(strlen(nodes[_i].gpus));
    hwloc_bitmap_t step = cpus_of(nodes[_i].step);
    struct rf_span rest = rf_span_of(nodes[_i].cpus), list;
    struct job job;
    const struct rf_request *request =
        &job_plan(&job, MANY_NODES "CpusPerNode=256", nodes[_i].flags)->request;
    char expected[64];

    for (uint32_t i = 0; i < binding->count; i++)
        rf_binding_set_need(&binding->ranks[i], &request->training, request->world_sizes[0], i);
    locate_gpus(binding, topology, nodes[_i].gpus);
    ck_assert_int_eq(rf_binding_divide(binding, topology, step), nodes[_i].cpus != NULL);
    for (uint32_t i = 0; rf_span_next(&rest, " ", &list); i++) {
        ck_assert(rf_span_copy(list, expected, sizeof(expected)));
        expect_cpus(binding->ranks[i].cpus, expected);
    }
    hwloc_bitmap_free(step);
    rf_binding_destroy(binding);
    hwloc_topology_destroy(topology);
}
END_TEST

static void expect_each_cpu_once(const struct rf_binding *binding, hwloc_const_bitmap_t step)
{
    hwloc_bitmap_t given = cpus_of("");

    for (uint32_t i = 0; i < binding->count; i++) {
        EXPECT(!hwloc_bitmap_iszero(binding->ranks[i].cpus), "rank %u has no CPU", i);
        EXPECT(!hwloc_bitmap_intersects(given, binding->ranks[i].cpus), "rank %u shares a CPU", i);
        hwloc_bitmap_or(given, given, binding->ranks[i].cpus);
    }
    EXPECT(hwloc_bitmap_isequal(given, step), "the ranks' CPUs are not the step's");
    hwloc_bitmap_free(given);
}

static void expect_whole_cores_if_enough(const struct rf_binding *binding,
                                         hwloc_topology_t topology, hwloc_const_bitmap_t step)
{
    uint32_t cores = 0, owners = 0;

    for (hwloc_obj_t core = NULL;
         (core = hwloc_get_next_obj_covering_cpuset_by_type(topology, step, HWLOC_OBJ_CORE, core));
         cores++)
        for (uint32_t i = 0; i < binding->count; i++)
            owners += hwloc_bitmap_intersects(core->cpuset, binding->ranks[i].cpus);
    EXPECT(cores < binding->count || owners == cores, "two ranks share a core");
}

/* A CPU near a rank's GPU goes to a stranger only if that rank has all of its own nearby. */
static void expect_near_cpus_first(const struct rf_binding *binding)
{
    for (const struct rf_rank_binding *rank = binding->ranks;
         rank < binding->ranks + binding->count; rank++) {
        if (hwloc_bitmap_isincluded(rank->cpus, rank->near_gpu))
            continue;
        for (uint32_t i = 0; i < binding->count; i++)
            EXPECT(hwloc_bitmap_isequal(binding->ranks[i].near_gpu, rank->near_gpu) ||
                       !hwloc_bitmap_intersects(binding->ranks[i].cpus, rank->near_gpu),
                   "rank %u has a CPU that is nearer to another's GPU", i);
    }
}

static struct rf_binding *draw_ranks(uint64_t *seed, hwloc_topology_t topology, uint32_t numa_nodes)
{
    struct rf_binding *binding = rf_binding_create(random_between(seed, 1, 8));
    char gpus[8] = {0};

    for (uint32_t i = 0; i < binding->count; i++) {
        uint32_t node = random_between(seed, numa_nodes == 1, numa_nodes);

        gpus[i] = (char)(node < numa_nodes ? '0' + node : UNKNOWN);
        binding->ranks[i].need = random_between(seed, 1, 12);
        binding->ranks[i].has_workers = binding->ranks[i].need > 2;
    }
    locate_gpus(binding, topology, gpus);
    return binding;
}

static const struct machine_shape shapes[] = {
    {1, 6, 1, 1}, {1, 4, 4, 2}, {2, 3, 2, 2}, {2, 12, 2, 8}, {4, 6, 1, 8}, {2, 4, 2, 8},
};

START_TEST(any_step_is_divided_whole_and_no_cpu_twice)
{
    hwloc_topology_t topology = machine_create(shapes[_i]);
    int threads = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU);
    hwloc_bitmap_t step = cpus_of("");
    uint64_t seed = 20 + (uint64_t)_i;
    uint32_t divided = 0;

    for (int round = 0; round < 1000; round++) {
        struct rf_binding *binding = draw_ranks(&seed, topology, shapes[_i].numa_nodes);
        uint32_t tenths = random_between(&seed, 1, 10);
        bool enough;

        hwloc_bitmap_zero(step);
        for (int cpu = 0; cpu < threads; cpu++)
            if (random_between(&seed, 1, 10) <= tenths)
                hwloc_bitmap_set(step, cpu);
        enough = hwloc_bitmap_weight(step) >= (int)binding->count;
        EXPECT(rf_binding_divide(binding, topology, step) == enough, "in round %d", round);
        if (enough) {
            expect_each_cpu_once(binding, step);
            expect_whole_cores_if_enough(binding, topology, step);
            expect_near_cpus_first(binding);
            divided++;
        }
        rf_binding_destroy(binding);
    }
    ck_assert_uint_gt(divided, 300);
    hwloc_bitmap_free(step);
    hwloc_topology_destroy(topology);
}
END_TEST

static cpu_set_t own_cpus(void)
{
    cpu_set_t cpus;

    ck_assert_int_eq(sched_getaffinity(0, sizeof(cpus), &cpus), 0);
    return cpus;
}

static cpu_set_t cpus_as_task(const struct rf_launch *launch, uint32_t rank)
{
    struct rf_task task = rf_task_in_block(launch, rank);
    cpu_set_t before = own_cpus(), after;

    rf_bind_task(launch, &task, &(struct rf_step_facts){0}, &(struct rf_variables){0});
    after = own_cpus();
    ck_assert_int_eq(sched_setaffinity(0, sizeof(before), &before), 0);
    return after;
}

START_TEST(on_this_machine_two_ranks_divide_the_mask_and_a_launcher_keeps_it)
{
    struct job job;
    struct rf_launch launch = {job_plan(&job, TWO_NODES, W("2", 1))->request.training,
                               .world_size = 2, .nodes = 1};
    cpu_set_t all = own_cpus(), first = cpus_as_task(&launch, 0), second = cpus_as_task(&launch, 1);
    cpu_set_t found;

    CPU_OR(&found, &first, &second);
    ck_assert(CPU_EQUAL(&found, &all));
    CPU_AND(&found, &first, &second);
    ck_assert_int_eq(CPU_COUNT(&found), CPU_COUNT(&all) == 1);
    launch.for_launcher = true;
    found = cpus_as_task(&launch, 0);
    ck_assert(CPU_EQUAL(&found, &all));
}
END_TEST

START_TEST(loading_the_topology_leaves_the_environment_as_it_was)
{
    hwloc_topology_t topology;

    unsetenv("HWLOC_PLUGINS_PATH");
    topology = rf_topology_load();
    ck_assert_ptr_nonnull(topology);
    ck_assert_ptr_null(getenv("HWLOC_PLUGINS_PATH"));
    hwloc_topology_destroy(topology);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, each_rank_gets_its_share_near_its_gpu, nodes);
    ADD_TABLE(tests, any_step_is_divided_whole_and_no_cpu_twice, shapes);
    tcase_add_test(tests, on_this_machine_two_ranks_divide_the_mask_and_a_launcher_keeps_it);
    tcase_add_test(tests, loading_the_topology_leaves_the_environment_as_it_was);
}
