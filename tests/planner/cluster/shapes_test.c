/* Plans on clusters whose nodes differ. Each expectation is the plan's plain flags, or part of the
 * message with which it fails. */
#include "planner/sizing/describe.h"
#include "tests/planner/support/cluster.h"
#include "tests/planner/support/job.h"

static const node_group mixed[] = {SMALL("s1"), BIG("b[1-2]"), {0}};
static const node_group few_gpus[] = {
    {"one", "gpu:1", NULL, 16, 1, 0, false}, {"two", "gpu:2", NULL, 16, 1, 0, false}, {0}};
static const node_group sliced[] = {SLICED("m1"), {0}};
static const node_group some_sliced[] = {SLICED("m[1-2]"), SMALL("s1"), BIG("b1"), {0}};
static const node_group one_type[] = {
    SLICED("m1"), {"h1", "gpu:h100:4", NULL, 64, 1, 0, false}, {0}};
static const node_group only_slices[] = {{"m1", "gpu:1g.5gb:7", NULL, 64, 1, 0, false}, {0}};
static const node_group threads[] = {
    {"t1", "gpu:4", "plain", 32, 1, 0, false}, {"t2", "gpu:4", "smt", 64, 2, 0, false}, {0}};
static const node_group crowded[] = {
    {"wide", "gpu:8", NULL, 32, 1, 0, false}, {"thin[1-8]", "gpu:1", NULL, 32, 1, 0, false}, {0}};

static const node_group drained[] = {SMALL("s[1-2]"), {"b1", "gpu:8", NULL, 128, 1, 0, true}, {0}};
static const node_group lean[] = {{"wide", "gpu:8", NULL, 64, 1, 256 << 10, false},
                                  {"n[1-2]", "gpu:4", NULL, 32, 1, 256 << 10, false},
                                  {0}};

#define ONE_NODE(tasks, cpus, gpus) \
    "--nodes=1 --ntasks-per-node=" #tasks " --cpus-per-task=" #cpus " --gres=gpu:" gpus

struct row {
    const node_group *nodes;
    const char *flags;
    const char *expected;
    const char *conf;
};

static const struct row plans[] = {
    {mixed, W("8", 6), ONE_NODE(8, 6, "8"), ""},
    {mixed, W("16", 6), "--nodes=2 --ntasks-per-node=8 --cpus-per-task=6 --gres=gpu:8", ""},
    {mixed, W("12", 6), "--nodes=2 --ntasks-per-node=6 --cpus-per-task=6 --gres=gpu:6", ""},
    {mixed, W("12", 6) "--nodes=3", "--nodes=3 --ntasks-per-node=4 --cpus-per-task=6 --gres=gpu:4",
     ""},
    /* Default workers suit every node that the job may get, and stated ones pick the nodes. */
    {mixed, WORLDS "4", ONE_NODE(4, 8, "4"), ""},
    {mixed, WORLDS "8", ONE_NODE(8, 16, "8"), ""},
    {mixed, W("4", 20), ONE_NODE(4, 20, "4"), ""},
    {mixed, W("4", 40), ONE_NODE(4, 32, "4"), ""},
    {mixed, W("12", 20) "--nodes=3", "--nodes=3 --ntasks-per-node=4 --cpus-per-task=8 --gres=gpu:4",
     ""},
    {mixed, WORLDS "4 --cpus-per-task=24", ONE_NODE(4, 24, "4"), ""},
    {mixed, WORLDS "4 --mem=200G", ONE_NODE(4, 16, "4") " --mem=204800M", ""},
    {mixed, WORLDS "4 --constraint=big", ONE_NODE(4, 16, "4") " --constraint=big", ""},
    {mixed, WORLDS "4 --constraint=big|small", ONE_NODE(4, 8, "4") " --constraint='big|small'", ""},
    {mixed, WORLDS "4 --gres=gpu:a100:4", ONE_NODE(4, 16, "a100:4"), ""},
    {mixed, WORLDS "4 --exclude=s1", ONE_NODE(4, 16, "4") " --exclude=s1", ""},
    {mixed, WORLDS "4 --nodelist=b2", ONE_NODE(4, 16, "4") " --nodelist=b2", ""},
    {mixed, W("4", 20) "--nodelist=s1", ONE_NODE(4, 8, "4") " --nodelist=s1", ""},
    {mixed, W("8", 6) "--nodelist=s1",
     "--nodes=2 --ntasks-per-node=4 --cpus-per-task=6 --gres=gpu:4 --nodelist=s1", ""},
    {mixed, W("8", 6) "--constraint=small*1",
     "--nodes=2 --ntasks-per-node=4 --cpus-per-task=6 --gres=gpu:4 --constraint='small*1'", ""},
    /* Whole nodes are of one shape. */
    {mixed, WORLDS "8 --exclusive", ONE_NODE(8, 16, "8") " --exclusive", ""},
    {mixed, WORLDS "4 --exclusive", ONE_NODE(4, 8, "4") " --exclusive --exclude='b[1-2]'", ""},
    {mixed, WORLDS "4 --exclusive --exclude=b1", ONE_NODE(4, 8, "4") " --exclusive --exclude=b1,b2",
     ""},
    {mixed, W("4", 20) "--exclusive", ONE_NODE(4, 32, "4") " --exclusive", ""},
    /* The site's cap for one type holds on that type alone. */
    {mixed, W("4", 8), ONE_NODE(4, 8, "4") " --exclude='b[1-2]'",
     "PartitionName=gpu GpuType=a100 MaxCpusPerGpu=4"},
    {mixed, W("8", 8), ONE_NODE(8, 4, "8"), "PartitionName=gpu GpuType=a100 MaxCpusPerGpu=4"},
    {mixed, W("8", 6), ONE_NODE(8, 6, "8"),
     "PartitionName=gpu Nodes=1 CpusPerNode=8 GpusPerNode=1"},
    {threads, W("4", 7), ONE_NODE(4, 8, "4"), ""},
    {threads, W("4", 7) "--constraint=plain", ONE_NODE(4, 7, "4") " --constraint=plain", ""},

    {threads, W("8", 8) "--threads-per-core=1",
     "--nodes=2 --ntasks-per-node=4 --cpus-per-task=8 --gres=gpu:4 --threads-per-core=1", ""},
    {drained, W("8", 6), "--nodes=2 --ntasks-per-node=4 --cpus-per-task=6 --gres=gpu:4", ""},
    {drained, W("4", 20), ONE_NODE(4, 8, "4"), ""},
    {drained, W("8", 6) "--nodes=1", ONE_NODE(8, 6, "8"), ""},
    {lean, W("8", 6) "--mem-per-gpu=64G",
     "--nodes=2 --ntasks-per-node=4 --cpus-per-task=6 --gres=gpu:4 --mem-per-gpu=65536M", ""},
    {lean, WORLDS "8 --mem-per-cpu=8G", ONE_NODE(8, 4, "8") " --mem-per-cpu=8192M", ""},

    {sliced, W("1", 4), ONE_NODE(1, 4, "1"), ""},
    {sliced, W("1,1,1,1", 4), ONE_NODE(1, 17, "4"), ""},
    {sliced, WORLDS "2", ONE_NODE(2, 8, "h100:2"), ""},
    {sliced, W("2", 4) "--gres=gpu:2", ONE_NODE(2, 4, "h100:2"), ""},
    {one_type, W("2", 4), ONE_NODE(2, 4, "2") " --exclude=m1", ""},
    {one_type, W("4", 4) "--nodes=2",
     "--nodes=2 --ntasks-per-node=2 --cpus-per-task=4 --gres=gpu:h100:2", ""},
    {some_sliced, W("4", 4), ONE_NODE(4, 4, "4") " --exclude='m[1-2]'", ""},
    {some_sliced, W("4", 4) "--constraint=mig",
     "--nodes=2 --ntasks-per-node=2 --cpus-per-task=4 --gres=gpu:h100:2 --constraint=mig", ""},

    /* A job that keeps its tasks can still run wherever it could have. */
    {mixed, "--dp-workers=12 --nodes=1 --gres=gpu:8", "--nodes=1 --gres=gpu:8 --cpus-per-task=96",
     ""},
    {mixed, "--dp-workers=12 --gres=gpu:4", "--gres=gpu:4 --cpus-per-task=32", ""},
    {mixed, "--dp-workers=12 --gres=gpu:4 --constraint=big",
     "--gres=gpu:4 --cpus-per-task=48 --constraint=big", ""},
    {mixed, "--dp-workers=12 --gres=gpu:4 --nodelist=b1",
     "--nodes=1 --gres=gpu:4 --cpus-per-task=48 --nodelist=b1", ""},
    {mixed, "--dp-workers=12 --nodes=1 --gpus=8", "--nodes=1 --gpus=8 --cpus-per-task=96", ""},
    {mixed, "--dp-workers=12 --gpus=8", "--gpus=8 --cpus-per-gpu=8", ""},
    {mixed, "--dp-workers=12 --gpus=20", "--gpus=20 --cpus-per-gpu=8", ""},
    {crowded, "--dp-workers=12 --gpus=8", "--gpus=8 --cpus-per-gpu=4", ""},
    {few_gpus, "--dp-workers=4 --gres=gpu:2", "--gres=gpu:2 --cpus-per-task=8", ""},
    {sliced, "--dp-workers=4 --gres=gpu:4", "--gres=gpu:4 --cpus-per-task=16", ""},
    {threads, "--dp-workers=4 --gres=gpu:1 --cpus-per-task=3", "--gres=gpu:1 --cpus-per-task=4",
     ""},
};

static const struct row failures[] = {
    {mixed, WORLDS "20",
     "a world of 20 needs more than the 16 GPUs of partition gpu (at 8 on each node", ""},
    {mixed, WORLDS "8 --constraint=small",
     "the 4 GPUs of partition gpu (under --constraint); use a world of 4", ""},
    {mixed, WORLDS "20 --mem=200G", "(on the nodes that are large enough", ""},
    {mixed, WORLDS "1 --constraint=bgi", "under --constraint, partition gpu has no node", ""},
    {mixed, WORLDS "1 --gpus=h100:1", "no GPUs of type h100; use one of: a100, v100", ""},
    {mixed, WORLDS "1 --partition=gpus",
     "there is no partition 'gpus'; use --partition with one of: gpu", ""},
    {sliced, WORLDS "4",
     "without the MIG slices h100_1g.10gb, which NCCL cannot join); use a world of 2", ""},
    {sliced, WORLDS "2 --gres=gpu:h100_1g.10gb:2", "NCCL cannot join the MIG slices (h100_1g.10gb)",
     ""},
    {only_slices, WORLDS "2", "NCCL cannot join the MIG slices (1g.5gb) of partition gpu", ""},
    {some_sliced, WORLDS "8 --nodelist=m1", "MIG slices", ""},
    {mixed, "--dp-workers=4 --gres=gpu:16", "partition gpu lacks the nodes for its flags", ""},
    {mixed, "--dp-workers=4 --gres=gpu:2 --ntasks=8 --cpus-per-task=8",
     "give one number with --nodes", ""},
};

static struct job job;

static bool plan_row(const struct row *row, struct rf_cluster_tables rest)
{
    struct rf_cluster *cluster = cluster_of(row->nodes, rest);
    bool planned = job_try_on(&job, cluster, row->conf, row->flags);

    rf_cluster_destroy(cluster);
    return planned;
}

static void expect_plan(const struct row *row, struct rf_cluster_tables rest)
{
    struct rf_text flags = RF_TEXT(1024);

    EXPECT(plan_row(row, rest), "%s: %s", row->flags, job.error.text);
    rf_describe_flags(&job.proposal, &job.job_flags, &flags);
    ck_assert_str_eq(strchr(flags.data, ' ') + 1, row->expected);
}

static void expect_failure(const struct row *row, struct rf_cluster_tables rest)
{
    EXPECT(!plan_row(row, rest), "%s has a plan", row->flags);
    expect_within(job.error.text, row->expected);
}

START_TEST(a_job_is_planned_for_the_nodes_that_it_can_use)
{
    expect_plan(&plans[_i], (struct rf_cluster_tables){0});
}
END_TEST

START_TEST(a_failure_names_the_nodes_that_count)
{
    expect_failure(&failures[_i], (struct rf_cluster_tables){0});
    ck_assert_int_eq(job.proposal.failure,
                     rf_request_keeps_tasks(&job.request) ? RF_PLAN_SKIPPED : RF_PLAN_REFUSED);
}
END_TEST

START_TEST(a_job_on_unlike_nodes_may_take_as_many_as_the_smallest_need)
{
    ck_assert(plan_row(&(struct row){mixed, "--dp-workers=6 --gpus=8", NULL, ""},
                       (struct rf_cluster_tables){0}));
    ck_assert_uint_eq(job.proposal.raised.max_nodes, 2);
    ck_assert_str_eq(job.proposal.excluded_nodes, "");
}
END_TEST

START_TEST(a_reservation_confines_its_jobs_unless_it_is_flexible)
{
    struct rf_reservation_record reservations[] = {{"wide", NULL, 0, false},
                                                   {"course", "s1,b1", 0, false}};
    struct rf_cluster_tables rest = {.reservations = reservations, .reservation_count = 2};

    expect_plan(&(struct row){mixed, W("8", 6) "--reservation=course",
                              ONE_NODE(8, 6, "8") " --reservation=course", ""},
                rest);
    expect_failure(
        &(struct row){mixed, WORLDS "16 --reservation=course", "under --reservation", ""}, rest);
    ck_assert(plan_row(&(struct row){mixed, WORLDS "16 --reservation=wide", NULL, ""}, rest));
}
END_TEST

START_TEST(reserved_cores_cap_a_job_and_reserved_nodes_come_last)
{
    struct rf_reservation_record reservations[] = {{"cores", "s1", 16, true},
                                                   {"long", "b1", 0, true}};
    struct rf_cluster_tables rest = {.reservations = reservations, .reservation_count = 2};
    const node_group nodes[] = {SMALL("s[1-2]"), BIG("b1"), {0}};

    expect_plan(&(struct row){nodes, WORLDS "4 --reservation=cores",
                              ONE_NODE(4, 4, "4") " --reservation=cores", ""},
                rest);
    expect_plan(&(struct row){nodes, "--dp-workers=8 --gres=gpu:4 --reservation=cores",
                              "--gres=gpu:4 --cpus-per-task=16 --reservation=cores", ""},
                rest);
    expect_plan(&(struct row){nodes, W("8", 6),
                              "--nodes=2 --ntasks-per-node=4 --cpus-per-task=6 --gres=gpu:4", ""},
                rest);
    expect_plan(&(struct row){nodes, W("8", 6) "--reservation=long",
                              ONE_NODE(8, 6, "8") " --reservation=long", ""},
                rest);
}
END_TEST

START_TEST(a_job_for_hidden_nodes_goes_in_as_it_is)
{
    struct rf_partition_record partitions[] = {{"gpu", "s1,cloud[1-4]", NULL, {.is_default = true}},
                                               {"cloud", "cloud[1-4]", NULL, {0}}};
    struct rf_cluster_tables rest = {
        .partitions = partitions, .partition_count = 2, .hides_cloud_nodes = true};
    const char *flags[] = {WORLDS "8", WORLDS "1 --partition=cloud", "--dp-workers=2 --gres=gpu:8"};

    for (size_t i = 0; i < RF_COUNT_OF(flags); i++) {
        expect_failure(&(struct row){mixed, flags[i], "PrivateData=cloud", ""}, rest);
        ck_assert_int_eq(job.proposal.failure, RF_PLAN_SKIPPED);
    }
    expect_plan(&(struct row){mixed, W("4", 6), ONE_NODE(4, 6, "4"), ""}, rest);
    expect_failure(&(struct row){mixed, W("4", 9), "use --dp-workers=8", "OnExcess=reject"}, rest);
    ck_assert_int_eq(job.proposal.failure, RF_PLAN_REFUSED);
}
END_TEST

static const struct {
    const char *conf, *flags, *partitions;
    int slurms_default;
} defaults[] = {
    {"", WORLDS "1", "b", 2},
    {"PartitionName=a MaxWorldSize=2", WORLDS "1", "b", 2},
    {"PartitionName=a Default=YES", WORLDS "1", "a", 2},
    {"PartitionName=a Default=YES", "--gpus=1", "b", 2},
    {"PartitionName=a Default=YES", "--gpus=1", "a", 0},
    {"", "--gpus=1", "a,b", 0},
    {"", WORLDS "1", NULL, 0},
};

START_TEST(a_job_without_a_partition)
{
    struct rf_partition_record partitions[] = {
        {"cpu", "", NULL, {0}}, {"a", "s1", NULL, {0}}, {"b", "b1", NULL, {0}}};
    struct rf_cluster_tables rest = {.partitions = partitions, .partition_count = 3};
    struct row row = {mixed, defaults[_i].flags, "use --partition with one of: a, b",
                      defaults[_i].conf};

    partitions[defaults[_i].slurms_default].settings.is_default = true;
    if (!defaults[_i].partitions) {
        expect_failure(&row, rest);
        return;
    }
    ck_assert(plan_row(&row, rest));
    ck_assert_str_eq(job.proposal.partitions, defaults[_i].partitions);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, a_job_is_planned_for_the_nodes_that_it_can_use, plans);
    ADD_TABLE(tests, a_failure_names_the_nodes_that_count, failures);
    tcase_add_test(tests, a_job_on_unlike_nodes_may_take_as_many_as_the_smallest_need);
    tcase_add_test(tests, a_reservation_confines_its_jobs_unless_it_is_flexible);
    tcase_add_test(tests, reserved_cores_cap_a_job_and_reserved_nodes_come_last);
    tcase_add_test(tests, a_job_for_hidden_nodes_goes_in_as_it_is);
    ADD_TABLE(tests, a_job_without_a_partition, defaults);
}
