/* Each allocation of the planner fails in turn. The linker sends them through here. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/node/site_file.h"
#include "lib/node/step_cpus.h"
#include "planner/ranks/steps.h"
#include "planner/rungs/preview.h"
#include "tests/lib/node/machine.h"
#include "tests/planner/support/cluster.h"
#include "tests/planner/support/job.h"
#include "tests/planner/support/promises.h"

static struct {
    bool counting;
    bool stays_out;
    int seen;
    int failing; /* counted from 1; 0 for none */
    int held;
} memory;

static bool is_out(void)
{
    if (!memory.counting || ++memory.seen < memory.failing || !memory.failing ||
        (memory.seen > memory.failing && !memory.stays_out))
        return false;
    errno = ENOMEM;
    return true;
}

#define WRAP_ALLOCATION(name, parameters, arguments, is_new) \
    void *__real_##name parameters;                          \
    void *__wrap_##name parameters;                          \
    void *__wrap_##name parameters                           \
    {                                                        \
        if (is_out())                                        \
            return NULL;                                     \
        memory.held += (is_new);                             \
        return __real_##name arguments;                      \
    }

#define WRAP_RELEASE(name)            \
    void __real_##name(void *block);  \
    void __wrap_##name(void *block);  \
    void __wrap_##name(void *block)   \
    {                                 \
        memory.held -= block != NULL; \
        __real_##name(block);         \
    }

WRAP_ALLOCATION(malloc, (size_t size), (size), 1)
WRAP_ALLOCATION(calloc, (size_t count, size_t size), (count, size), 1)
WRAP_ALLOCATION(realloc, (void *block, size_t size), (block, size), !block)
WRAP_ALLOCATION(hwloc_bitmap_alloc, (void), (), 1)
WRAP_ALLOCATION(hwloc_bitmap_dup, (const void *bitmap), (bitmap), 1)
WRAP_RELEASE(free)
WRAP_RELEASE(hwloc_bitmap_free)

static bool has_run_out(void)
{
    return memory.failing && memory.seen >= memory.failing;
}

/* Once with only that allocation failing, and once with all from it on. `work` checks its own
 * result, and says whether it got one. */
static void fail_each_allocation(bool (*work)(int row), int row)
{
    int count, held = memory.held;

    memory.counting = true;
    memory.seen = memory.failing = 0;
    EXPECT(work(row), "it fails with enough memory");
    count = memory.seen;
    EXPECT(count > 0, "it allocates nothing");
    for (int turn = 0; turn < 2 * count; turn++) {
        memory.counting = true;
        memory.seen = 0;
        memory.failing = 1 + turn / 2;
        memory.stays_out = turn % 2;
        work(row);
        EXPECT(has_run_out(), "allocation %d was not reached", memory.failing);
        EXPECT(memory.held == held, "%d blocks leak when allocation %d fails", memory.held - held,
               memory.failing);
    }
    memory.counting = false;
    printf("%d allocations failed in turn\n", count);
}

#define SITE                                                             \
    TWO_NODES "Default=YES\n"                                            \
              "PartitionName=big Nodes=9 CpusPerNode=64 GpusPerNode=8\n" \
              "PartitionName=tiny Nodes=1 CpusPerNode=8 GpusPerNode=1 OnExcess=reject\n"

static const struct {
    const char *flags;
    bool fits;
} requests[] = {
    {W("8", 6), true},
    {W("4,2,1", 6), true},
    {W("4,3,1", 12), true},
    {W("2,2", 6) "--nodes=2 --gres=gpu:4", true},
    {W("12,6,6,5,3", 4) "--partition=big", true},
    {W("4,4", 6) "--partition=tiny,gpu,big", true},
    {W("3,3,3", 6) "--partition=big --nodes=2 --gres=gpu:5", false},
    {W("3,3", 6) "--nodes=1", false},
};

static struct rf_site *site;

static bool plan_request(int row)
{
    static struct job job;
    const char *broken;
    bool planned;

    job_read(&job, requests[row].flags);
    planned = plan_on_site(site, &job.request, &job.job_flags, &job.proposal, &job.error);
    memory.counting = false;
    broken = planned ? broken_promise(site, &job.request, &job.job_flags, &job.proposal) : NULL;
    EXPECT(!broken, "\"%s\" fails when allocation %d does", broken, memory.failing);
    EXPECT(requests[row].fits || !planned, "%s got a plan", requests[row].flags);
    /* It must not blame a request that is sound, nor settle for fewer partitions. */
    if (!planned && requests[row].fits) {
        expect_within(job.error.text, "out of memory");
        EXPECT(job.proposal.failure == RF_PLAN_NO_MEMORY, "allocation %d refuses it",
               memory.failing);
    }
    if (planned && job.job_flags.partitions)
        EXPECT(strstr(job.proposal.partitions, "big") &&
                   !strstr(job.job_flags.partitions, "gpu") ==
                       !strstr(job.proposal.partitions, "gpu"),
               "allocation %d costs a partition, and leaves %s", memory.failing,
               job.proposal.partitions);
    return planned == requests[row].fits;
}

START_TEST(planning)
{
    site = site_of(SITE);
    fail_each_allocation(plan_request, _i);
    rf_site_destroy(site);
}
END_TEST

static bool plan_on_unlike_nodes(int row)
{
    struct rf_reservation_record reservation = {"course", "s1,b[1-2]", 0, false};
    struct rf_cluster *cluster = cluster_of(
        (node_group[]){SMALL("s1"), BIG("b[1-2]"), SLICED("m1"), {0}},
        (struct rf_cluster_tables){.reservations = &reservation, .reservation_count = 1});
    static struct job job;
    bool planned;

    (void)row;
    job_read(&job, WORLDS "4 --exclusive --constraint=ib|mig");
    planned = cluster &&
              rf_plan_job(site, cluster, &job.request, &job.job_flags, &job.proposal, &job.error);
    memory.counting = false;
    EXPECT(planned ? strcmp(job.proposal.excluded_nodes, "b[1-2],m1") == 0
                   : !cluster || job.proposal.failure == RF_PLAN_NO_MEMORY,
           "allocation %d changes the result", memory.failing);
    rf_cluster_destroy(cluster);
    return planned;
}

START_TEST(indexing_a_cluster_and_choosing_nodes)
{
    site = site_of("");
    fail_each_allocation(plan_on_unlike_nodes, 0);
    rf_site_destroy(site);
}
END_TEST

static struct rf_site_file file;

static bool read_site_file(int row)
{
    bool is_read = rf_site_file_current(&file) != NULL;

    (void)row;
    memory.counting = false;
    if (!is_read)
        expect_within(file.error.text, "out of memory");
    EXPECT(rf_site_file_current(&file), "the next job is refused too: %s", file.error.text);
    rf_site_file_clear(&file);
    return is_read;
}

START_TEST(reading_the_site_file)
{
    int descriptor = memfd_create("rankfit.conf", 0);

    ck_assert_int_eq(write(descriptor, SITE, strlen(SITE)), strlen(SITE));
    snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", descriptor);
    sleep(2); /* a younger file is read again anyway */
    fail_each_allocation(read_site_file, 0);
    close(descriptor);
}
END_TEST

static struct job job;

static bool cut_steps(int row)
{
    const struct rf_node_resources nodes[] = {{32, 1024}, {32, 1024}};
    const struct rf_resources resources = {2, nodes, 1, 1};
    struct rf_placed_world *placement = NULL;
    enum rf_fit fit = rf_plan_place(&job.proposal.plan, &placement);
    struct rf_step steps[3];
    bool is_cut = fit == RF_FITS && rf_steps_cut(&job.proposal.plan.request, placement, &resources,
                                                 steps, &job.error);

    (void)row;
    EXPECT(fit == RF_FITS || fit == RF_FIT_OUT_OF_MEMORY, "the plan no longer fits");
    EXPECT(is_cut != has_run_out(), "a failure goes unnoticed");
    free(placement);
    return is_cut;
}

START_TEST(cutting_steps)
{
    job_plan(&job, TWO_NODES, W("2,2,1", 6) "--nodes=2 --gres=gpu:4");
    fail_each_allocation(cut_steps, 0);
}
END_TEST

static bool preview_search(int row)
{
    const struct rf_algorithm algorithm = {3, {1, 2, 4}, {1, 2, 1}, .resumes = true};
    const struct rf_capacity capacity = {2, UINT32_MAX, 2, {{1, 2, 2, 0}, {2, 1, 1, 0}}};
    struct rf_wave_attempt candidates[24];
    struct rf_preview *preview;

    (void)row;
    for (size_t i = 0; i < RF_COUNT_OF(candidates); i++)
        candidates[i] = (struct rf_wave_attempt){.sizes = 3};
    preview = rf_preview_create(&algorithm, RF_STRATEGY_ADAPTIVE, &capacity, candidates,
                                RF_COUNT_OF(candidates));
    EXPECT(!preview == has_run_out(), "a failure goes unnoticed");
    EXPECT(!preview || preview->wave_count > 16, "its list of waves has not had to grow");
    free(preview);
    return !has_run_out();
}

START_TEST(previewing_a_search)
{
    fail_each_allocation(preview_search, 0);
}
END_TEST

static hwloc_topology_t topology;

static bool bind_ranks(int row)
{
    const struct rf_step_facts step = {"0x03,0x0c", "0-3", "4"};
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    struct rf_binding *binding = rf_binding_create(2);
    bool divided = false;

    (void)row;
    if (cpus && binding) {
        hwloc_bitmap_set_range(cpus, 0, 1);
        rf_step_cpus_widen(topology, &step, cpus);
        EXPECT(hwloc_bitmap_last(cpus) <= 3, "the ranks leave the step's CPUs");
        divided = rf_binding_divide(binding, topology, cpus);
    }
    rf_binding_destroy(binding);
    hwloc_bitmap_free(cpus);
    return divided;
}

START_TEST(binding_ranks)
{
    topology = machine_create((struct machine_shape){2, 4, 1, 2});
    fail_each_allocation(bind_ranks, 0);
    hwloc_topology_destroy(topology);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, planning, requests);
    tcase_add_test(tests, indexing_a_cluster_and_choosing_nodes);
    tcase_add_test(tests, reading_the_site_file);
    tcase_add_test(tests, cutting_steps);
    tcase_add_test(tests, previewing_a_search);
    tcase_add_test(tests, binding_ranks);
}
