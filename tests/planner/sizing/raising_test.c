/* A job without --dp-world-sizes: only its CPUs change. tests/plugin/twins holds Slurm to that. */
#include "lib/base/arithmetic.h"
#include "planner/sizing/describe.h"
#include "tests/planner/support/job.h"

#define K(workers) "--dp-workers=" #workers " "
#define THREADS TWO_NODES "ThreadsPerCore=2 "
#define MEMORY TWO_NODES "MemoryPerNode=64G "

/* A plan that changes nothing has neither count. */
static const struct {
    const char *conf;
    const char *flags;
    uint32_t per_task, per_gpu, total, shortfall;
    const char *note;
} jobs[] = {
    {TWO_NODES, K(6) "--gres=gpu:4", 24, 0, 24, 0, "tasks are Slurm's; with --dp-world-sizes=4,"},
    {TWO_NODES, K(6) "--gres=gpu", 6, 0, 6, 0, NULL},
    {TWO_NODES, "--gres=gpu", 8, 0, 8, 0, NULL},
    {TWO_NODES, K(6) "--gres=gpu:4 --ntasks=4 --cpus-per-task=2", 6, 0, 24, 0, "from 2 to 6"},
    {TWO_NODES, K(6) "--gres=gpu:4 --nodes=2 --ntasks-per-node=1", 24, 0, 48, 0, "sizes=8"},
    {TWO_NODES, K(6) "--gres=gpu:4 --nodes=2 --ntasks=8", 6, 0, 48, 0, "sizes=8"},
    {TWO_NODES, K(5) "--gres=gpu:2 --ntasks=4", 3, 0, 12, 0, "sizes=2"},
    {TWO_NODES, K(4) "--gpus-per-task=4 --ntasks-per-node=1", 16, 0, 16, 0, "sizes=4"},
    {TWO_NODES, K(2) "--gpus-per-task=1 --ntasks=6", 2, 0, 12, 0, "sizes=6"},
    {TWO_NODES, K(4) "--ntasks-per-gpu=2 --ntasks=4", 2, 0, 8, 0, "sizes=2"},
    {TWO_NODES, K(6) "--gpus=4", 24, 0, 24, 0, "sizes=4"},
    {TWO_NODES, K(0) "--gres=gpu:4", 4, 0, 4, 0, "sizes=4"},
    {TWO_NODES, K(6) "--gres=gpu:4 --dp-rank-cpus=1", 28, 0, 28, 0, "sizes=4"},
    {TWO_NODES, K(6) "--gres=gpu:4 --dp-tensor-parallel=4", 9, 0, 9, 0, "sizes=4"},

    /* It has its CPUs. */
    {TWO_NODES "CpusPerNode=96", K(8) "--gres=gpu:4 --cpus-per-task=48", 0, 0, 48, 0, "sizes=4"},
    {TWO_NODES, K(6) "--gres=gpu:2 --cpus-per-gpu=6", 0, 0, 12, 0, "sizes=2"},
    {TWO_NODES, K(6) "--gres=gpu --mincpus=6", 0, 0, 6, 0, NULL},
    {TWO_NODES, K(6) "--exclusive", 0, 0, 32, 0, "sizes=4"},
    {TWO_NODES "DefCpuPerGpu=8", K(2) "--gpus=6", 0, 0, 48, 0, "sizes=6"},
    {TWO_NODES "MaxMemPerCpu=2G", K(6) "--gres=gpu --mem=16G", 0, 0, 8, 0, NULL},
    {TWO_NODES "DefCpuPerGpu=8", K(4) "--gres=gpu --cpus-per-task=2", 4, 0, 4, 0, "from 2 to 4"},

    /* Slurm decides what each node gets. */
    {TWO_NODES, K(4) "--gpus=6", 0, 4, 24, 0, "sizes=6"},
    {TWO_NODES, K(4) "--gpus=6 --ntasks=6", 4, 0, 24, 0, "sizes=6"},
    {TWO_NODES, K(6) "--gpus=4 --nodes=2", 0, 6, 24, 0, "sizes=4"},
    {TWO_NODES, K(6) "--gres=gpu:2 --nodes=2 --ntasks=3", 0, 6, 24, 0, "sizes=4"},
    {TWO_NODES, K(6) "--gres=gpu:4 --cpus-per-gpu=2", 0, 6, 24, 0, "per-gpu raised from 2 to 6"},
    {TWO_NODES, K(4) "--gpus=6 --cpus-per-task=2", 16, 0, 32, 0, "from 2 to 16"},
    {TWO_NODES, K(6) "--gres=gpu:2 --nodes=2 --ntasks=3 --cpus-per-task=2", 8, 0, 24, 0, "to 8"},
    {TWO_NODES, K(4) "--gpus=6 --ntasks-per-node=1", 16, 0, 32, 0, "sizes=6"},

    /* Whole cores. */
    {THREADS, K(7) "--gres=gpu:4", 28, 0, 28, 0, "sizes=4"},
    {THREADS, K(7) "--gres=gpu:4 --ntasks=4", 8, 0, 32, 0, "sizes=4"},
    {THREADS, K(2) "--gres=gpu", 0, 0, 2, 0, NULL},
    {THREADS, K(3) "--gres=gpu:2 --threads-per-core=1", 6, 0, 12, 0, "sizes=2"},
    {THREADS "CpuUnit=core", K(3) "--gres=gpu:2", 12, 0, 12, 0, "sizes=2"},

    /* Never a further node, and never a job that Slurm would refuse. */
    {TWO_NODES, K(10) "--gres=gpu:4", 32, 0, 32, 8, "it can give 32, so they share"},
    {TWO_NODES, K(8) "--gres=gpu:4 --ntasks=20", 0, 0, 20, 12, "it can give 20"},
    {TWO_NODES "MaxCpusPerGpu=4", K(6) "--gres=gpu:2", 8, 0, 8, 4, "MaxCpusPerGpu=4 allows 8"},
    {MEMORY, K(6) "--gres=gpu:4 --mem-per-cpu=4G", 16, 0, 16, 8, "its memory allows 16"},
    {MEMORY "DefMemPerCpu=4G", K(6) "--gres=gpu:4", 16, 0, 16, 8, "at 4096 MiB per CPU"},
    {MEMORY "DefMemPerCpu=4G", K(6) "--gres=gpu:4 --mem=60G", 24, 0, 24, 0, "sizes=4"},
    {MEMORY "MaxMemPerCpu=1G", K(6) "--gres=gpu:4 --mem-per-cpu=2G", 12, 0, 24, 0, "sizes=4"},
    {TWO_NODES, K(6) "--gres=gpu --overcommit", 0, 0, 1, 5, "under --overcommit"},
    {TWO_NODES "OnExcess=reduce", K(10) "--gres=gpu:4", 32, 0, 32, 0, "reduced to 8"},
    {TWO_NODES "MaxWorldSize=2", K(1) "--gres=gpu:4", 4, 0, 4, 0, "sizes=4"},

    /* Every partition that could hold the job still can. */
    {TWO_NODES "\nPartitionName=small CpusPerNode=12 GpusPerNode=2",
     K(8) "--gres=gpu:2 --partition=gpu,small", 12, 0, 12, 4, "may get can give 12"},
    {TWO_NODES "\nPartitionName=small CpusPerNode=12 GpusPerNode=2",
     K(8) "--gres=gpu:4 --partition=gpu,small", 32, 0, 32, 0, "sizes=4"},
    {TWO_NODES "\nPartitionName=small CpusPerNode=12 GpusPerNode=2", K(8) "--gres=gpu:2", 12, 0, 12,
     4, "may get can give 12"},
};

START_TEST(only_the_cpus_rise)
{
    struct job job;
    const struct rf_plan *plan = job_plan(&job, jobs[_i].conf, jobs[_i].flags);
    bool rises_by_task = plan->cpus_per_task > rf_max(job.job_flags.cpus_per_task, 1);

    ck_assert(plan->keeps_tasks);
    ck_assert_uint_eq(rises_by_task ? plan->cpus_per_task : 0, jobs[_i].per_task);
    ck_assert_uint_eq(plan->cpus_per_gpu, jobs[_i].per_gpu);
    ck_assert_uint_eq(plan->cpus_before != 0, jobs[_i].per_task || jobs[_i].per_gpu);
    ck_assert_uint_eq(plan->cpus.total, jobs[_i].total);
    ck_assert_uint_eq(plan->cpus.shortfall, jobs[_i].shortfall);
    expect_note(&job, jobs[_i].note);
}
END_TEST

static const struct {
    const char *conf;
    const char *flags;
    bool goes_in;
    const char *cause;
} unplanned[] = {
    {TWO_NODES, K(6), true, "names no GPUs; add --gres=gpu:N"},
    {TWO_NODES, K(6) "--gres=gpu --partition=other", true, "does not describe partition 'other'"},
    {TWO_NODES "GpusPerNode=0", K(6) "--gres=gpu", true, "no partition has GPUs"},
    {TWO_NODES, K(6) "--gres=gpu:8", true, "partition gpu lacks the nodes for its flags"},
    {TWO_NODES, K(6) "--gpus=70000", true, "at most 65536 GPUs"},
    {TWO_NODES, K(6) "--gres=gpu --ntasks=3 --cpus-per-gpu=2", true, "are not known"},
    {TWO_NODES, K(6) "--gres=gpu --ntasks=2 --nodes=1-2", true, "one number with --nodes"},
    {TWO_NODES "OnExcess=reject", K(10) "--gres=gpu:4", false, "use --dp-workers=8"},
    {TWO_NODES, "--gres=gpu:4 --dp-global-batch=10", false, "does not divide into 4 ranks"},
};

START_TEST(only_the_site_and_a_wrong_request_refuse)
{
    struct job job;

    ck_assert(!job_try(&job, unplanned[_i].conf, unplanned[_i].flags));
    ck_assert_int_eq(job.proposal.failure,
                     unplanned[_i].goes_in ? RF_PLAN_SKIPPED : RF_PLAN_REFUSED);
    expect_within(job.error.text, unplanned[_i].cause);
}
END_TEST

START_TEST(gpus_that_slurm_spreads_are_given_in_all)
{
    char buffer[128];
    struct rf_text text = rf_text_in(buffer, sizeof(buffer));
    struct job job;

    rf_describe_arithmetic(job_plan(&job, TWO_NODES, K(4) "--gpus=6"), &text);
    ck_assert_str_eq(buffer, "24 CPUs = 24 loader (6 ranks x 4 workers), on 2 nodes with 6 GPUs");
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, only_the_cpus_rise, jobs);
    ADD_TABLE(tests, only_the_site_and_a_wrong_request_refuse, unplanned);
    tcase_add_test(tests, gpus_that_slurm_spreads_are_given_in_all);
}
