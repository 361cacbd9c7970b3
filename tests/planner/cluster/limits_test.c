/* Plans under the limits of partitions, QOS and associations, on four nodes of 32 CPUs and 4 GPUs.
 */
#include "tests/planner/support/cluster.h"
#include "tests/planner/support/job.h"

static const struct {
    const char *name;
    enum rf_quota_kind kind;
    enum rf_resource resource;
    uint32_t most;
    bool overrides;
} qos_limits[] = {
    {"normal", RF_PER_JOB, RF_CPUS, 24, false},      {"short", RF_PER_JOB, RF_CPUS, 12, false},
    {"urgent", RF_PER_JOB, RF_CPUS, 28, true},       {"free", RF_PER_JOB, RF_NODES, 9, false},
    {"narrow", RF_PER_NODE, RF_GPUS, 2, false},      {"lean", RF_PER_NODE, RF_CPUS, 8, false},
    {"few", RF_PER_USER, RF_GPUS, 2, false},         {"single", RF_PER_JOB, RF_NODES, 1, false},
    {"thin", RF_PER_GROUP, RF_MEMORY, 16384, false}, {"tiny", RF_PER_JOB, RF_CPUS, 3, false},
};

static struct rf_cluster *limited_cluster(void)
{
    struct rf_partition_record partitions[] = {
        {"gpu", "s[1-4]", NULL, {.is_default = true}},
        {"debug", "s[1-4]", "short", {0}},
        {"one", "s[1-4]", NULL, {.max_nodes = 1}},
        {"large", "s[1-4]", NULL, {.min_nodes = 2}},
        {"half", "s[1-4]", NULL, {.max_cpus_per_node = 16}},
        {"small", "s[1-4]", NULL, {.max_memory_per_node = 8192, .default_memory_per_cpu = 1024}},
    };
    struct rf_association associations[] = {
        {.user = 9, .is_default = true, .account = "other", .qos = "tiny"},
        {.is_default = true, .account = "lab"},
        {.account = "course", .qos = "short"},
        {.account = "course", .partition = "one", .qos = "lean"},
        {.account = "guest", .qos = "free"},
    };
    struct rf_qos qos[RF_COUNT_OF(qos_limits)] = {0};

    for (size_t i = 0; i < RF_COUNT_OF(associations); i++)
        rf_quota_clear(&associations[i].quota);
    associations[4].quota.most[RF_PER_JOB][RF_CPUS] = 20;
    for (size_t i = 0; i < RF_COUNT_OF(qos); i++) {
        rf_span_copy(rf_span_of(qos_limits[i].name), qos[i].name, sizeof(qos[i].name));
        rf_quota_clear(&qos[i].quota);
        qos[i].quota.most[qos_limits[i].kind][qos_limits[i].resource] = qos_limits[i].most;
        qos[i].overrides_partition_qos = qos[i].overrides_max_nodes = qos_limits[i].overrides;
    }
    return cluster_of(
        (node_group[]){SMALL("s[1-4]"), {0}},
        (struct rf_cluster_tables){
            .partitions = partitions,
            .partition_count = RF_COUNT_OF(partitions),
            .accounting = {qos, associations, RF_COUNT_OF(qos), RF_COUNT_OF(associations)},
        });
}

static const struct {
    const char *flags;
    uint32_t nodes, cpus, workers;
    const char *note;
} plans[] = {
    {WORLDS "4", 1, 24, 6, "QOS normal allows 24, so the workers are reduced to 6"},
    {WORLDS "8", 2, 24, 3, "QOS normal allows 12"},
    {W("4", 8), 1, 24, 8, "QOS normal allows 24, so they share them"},
    {WORLDS "4 --qos=free", 1, 32, 8, NULL},
    {WORLDS "4 --qos=SHORT", 1, 12, 3, "QOS short"},
    {WORLDS "4 --account=course", 1, 12, 3, "QOS short"},
    {WORLDS "4 --account=course --partition=one", 1, 8, 2, "QOS lean"},
    {WORLDS "4 --account=guest", 1, 20, 5, "account guest allows 20"},
    {WORLDS "4 --partition=debug", 1, 12, 3, "QOS short"},
    {WORLDS "4 --partition=debug --qos=urgent", 1, 28, 7, "QOS urgent"},
    {W("8", 2) "--partition=one --qos=urgent", 2, 16, 2, NULL},
    {W("4", 2) "--qos=narrow", 2, 8, 2, NULL},
    {W("4", 2) "--partition=large", 2, 8, 2, NULL},
    {WORLDS "4 --partition=half", 1, 16, 4, NULL},
    {WORLDS "4 --partition=small", 1, 8, 2, "MaxMemPerNode of partition small allows 8"},
    {WORLDS "4 --qos=thin --mem-per-cpu=1G", 1, 16, 4, "QOS thin allows 16"},
    {"--gres=gpu:4 --dp-workers=8", 1, 24, 8, "QOS normal allows 24, so they share them"},
    {"--gpus=8 --dp-workers=8", 2, 24, 8, "QOS normal allows 12"},
    {"--nodes=2 --gres=gpu:4 --dp-workers=8 --qos=lean", 2, 16, 8, "QOS lean allows 8"},
    {"--gres=gpu:4 --cpus-per-task=30 --dp-workers=8", 1, 30, 8, "so they share them"},
};

START_TEST(a_plan_stays_within_the_limits)
{
    struct rf_cluster *cluster = limited_cluster();
    static struct job job;

    EXPECT(job_try_on(&job, cluster, "", plans[_i].flags), "%s", job.error.text);
    ck_assert_uint_eq(job.proposal.plan.layout.grid.nodes, plans[_i].nodes);
    ck_assert_uint_eq(job.proposal.plan.cpus.total, plans[_i].cpus);
    ck_assert_uint_eq(job.proposal.plan.request.training.workers, plans[_i].workers);
    expect_note(&job, plans[_i].note);
    rf_cluster_destroy(cluster);
}
END_TEST

static const char *const refusals[][2] = {
    {WORLDS "8 --partition=one", "(MaxNodes of partition one allows 1 node); use a world of 4"},
    {WORLDS "8 --qos=single", "(QOS single allows 1 node); use a world of 4"},
    {WORLDS "4 --qos=few", "the job needs 4 GPUs, and QOS few allows 2"},
    {WORLDS "4 --qos=narrow --nodes=1", "(QOS narrow allows 2 on a node)"},
    {WORLDS "4 --qos=tiny", "the job needs 4 CPUs, and QOS tiny allows 3; use fewer ranks"},
    {WORLDS "4 --cpus-per-task=8", "needs 32 CPUs, and QOS normal allows 24; leave"},
    {WORLDS "1 --partition=large", "too few ranks for partition large (it has MinNodes=2)"},
};

START_TEST(a_job_that_would_wait_for_ever_is_refused)
{
    struct rf_cluster *cluster = limited_cluster();
    static struct job job;

    ck_assert(!job_try_on(&job, cluster, "", refusals[_i][0]));
    expect_within(job.error.text, refusals[_i][1]);
    ck_assert_int_eq(job.proposal.failure, RF_PLAN_REFUSED);
    rf_cluster_destroy(cluster);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, a_plan_stays_within_the_limits, plans);
    ADD_TABLE(tests, a_job_that_would_wait_for_ever_is_refused, refusals);
}
