#include "tests/planner/support/job.h"

#define SMT "ThreadsPerCore=2 "

static const struct {
    const char *conf;
    const char *flags;
    uint32_t nodes, gpus_per_node;
    uint32_t loader, ranks, overhead, rounding, shortfall, total;
} sums[] = {
    /* Every rank of every world has its own loader. */
    {TWO_NODES, W("4,4", 6), 2, 4, 48, 0, 2, 0, 0, 50},
    {TWO_NODES, W("4,4", 7), 2, 4, 56, 0, 2, 0, 0, 58},
    {TWO_NODES, W("1,1", 6), 1, 2, 12, 0, 1, 0, 0, 13},
    {TWO_NODES, W("2,1,1", 6), 1, 4, 24, 0, 1, 0, 0, 25},
    {TWO_NODES, W("1,1,1,1,1,1,1,1", 4), 2, 4, 32, 0, 2, 0, 0, 34},
    {TWO_NODES, W("8", 6), 2, 4, 48, 0, 0, 0, 0, 48},
    {TWO_NODES, W("6", 4), 2, 3, 24, 0, 0, 0, 0, 24},
    {TWO_NODES, W("3", 5), 1, 3, 15, 0, 0, 0, 0, 15},
    {TWO_NODES, W("1", 1), 1, 1, 1, 0, 0, 0, 0, 1},
    {TWO_NODES, "--gres=gpu:4 --dp-workers=6", 1, 4, 24, 0, 0, 0, 0, 24},
    {TWO_NODES, "--gres=gpu:3 --nodes=2 --dp-workers=6", 2, 3, 36, 0, 0, 0, 0, 36},
    {TWO_NODES "GpusPerNode=6", W("8", 6), 2, 4, 48, 0, 0, 0, 0, 48},

    /* The overhead goes first when the node is full. */
    {TWO_NODES "OverheadCpus=0", W("4,4", 6), 2, 4, 48, 0, 0, 0, 0, 48},
    {TWO_NODES "OverheadCpus=3", W("4,4", 6), 2, 4, 48, 0, 6, 0, 0, 54},
    {TWO_NODES "OverheadCpus=9", W("4,4", 7), 2, 4, 56, 0, 8, 0, 0, 64},
    {TWO_NODES, W("4,4", 8), 2, 4, 64, 0, 0, 0, 0, 64},
    {TWO_NODES "OnExcess=reject", W("4,4", 8), 2, 4, 64, 0, 0, 0, 0, 64},
    {TWO_NODES "MaxCpusPerGpu=6", W("4,4", 6), 2, 4, 48, 0, 0, 0, 0, 48},

    /* Equal nodes, equal tasks and whole cores. */
    {TWO_NODES, W("4,1", 6), 2, 3, 30, 0, 2, 6, 0, 38},
    {TWO_NODES, W("1,4", 6), 2, 3, 30, 0, 2, 6, 0, 38},
    {TWO_NODES, W("4,3", 6), 2, 4, 42, 0, 2, 6, 0, 50},
    {TWO_NODES SMT, W("4", 7), 1, 4, 28, 0, 0, 4, 0, 32},
    {TWO_NODES SMT, W("4", 6), 1, 4, 24, 0, 0, 0, 0, 24},
    {TWO_NODES SMT, W("4", 0), 1, 4, 0, 4, 0, 4, 0, 8},
    {TWO_NODES SMT, W("4,4", 6), 2, 4, 48, 0, 2, 2, 0, 52},
    {TWO_NODES SMT, W("4", 5) "--ntasks-per-node=1", 1, 4, 20, 0, 0, 4, 0, 24},
    {TWO_NODES "ThreadsPerCore=4", W("2", 5), 1, 2, 10, 0, 0, 6, 0, 16},
    {TWO_NODES SMT "CpuUnit=core", W("4", 3), 1, 4, 24, 0, 0, 0, 0, 24},
    {TWO_NODES "CpuUnit=core", W("4", 3), 1, 4, 12, 0, 0, 0, 0, 12},
    {TWO_NODES SMT, W("4", 3) "--threads-per-core=1", 1, 4, 12, 0, 0, 12, 0, 24},

    /* The ranks' own CPUs. */
    {TWO_NODES, W("4", 0), 1, 4, 0, 4, 0, 0, 0, 4},
    {TWO_NODES, W("4", 0) "--dp-rank-cpus=2", 1, 4, 0, 8, 0, 0, 0, 8},
    {TWO_NODES, W("4", 6) "--dp-rank-cpus=1", 1, 4, 24, 4, 0, 0, 0, 28},
    {TWO_NODES "RankCpus=2", W("4", 6), 1, 4, 24, 8, 0, 0, 0, 32},
    {TWO_NODES "RankCpus=2", W("4", 6) "--dp-rank-cpus=0", 1, 4, 24, 0, 0, 0, 0, 24},

    /* More than the node or the site can give. */
    {TWO_NODES, W("4", 10), 1, 4, 40, 0, 0, 0, 8, 32},
    {TWO_NODES, W("4,4", 10), 2, 4, 80, 0, 0, 0, 16, 64},
    {TWO_NODES, W("4,1", 12), 2, 3, 60, 0, 0, 8, 4, 64},
    {TWO_NODES, W("3", 11), 1, 3, 33, 0, 0, 0, 3, 30},
    {TWO_NODES, W("4", 1) "--dp-rank-cpus=9", 1, 4, 4, 36, 0, 0, 8, 32},
    {TWO_NODES "MaxCpusPerGpu=12", W("2", 16), 1, 2, 32, 0, 0, 0, 8, 24},
    {TWO_NODES "OnExcess=reduce", W("4", 10), 1, 4, 32, 0, 0, 0, 0, 32},
    {TWO_NODES "OnExcess=reduce", W("4", 10) "--dp-rank-cpus=2", 1, 4, 24, 8, 0, 0, 0, 32},

    /* Only the first rank of a tensor group, on the first and last stage, loads. */
    {TWO_NODES, W("8", 6) "--dp-tensor-parallel=4", 2, 4, 12, 6, 0, 6, 0, 24},
    {TWO_NODES, W("8", 6) "--dp-tensor-parallel=2", 2, 4, 24, 4, 0, 4, 0, 32},
    {TWO_NODES, W("8", 6) "--dp-tensor-parallel=8", 2, 4, 6, 7, 0, 11, 0, 24},
    {TWO_NODES, W("8", 6) "--dp-pipeline-parallel=2", 2, 4, 48, 0, 0, 0, 0, 48},
    {TWO_NODES, W("8", 6) "--dp-pipeline-parallel=4", 2, 4, 24, 4, 0, 4, 0, 32},
    {TWO_NODES, W("8", 6) "--dp-tensor-parallel=2 --dp-pipeline-parallel=4", 2, 4, 12, 6, 0, 6, 0,
     24},
    {TWO_NODES, W("8", 6) "--dp-tensor-parallel=4 --ntasks=2", 2, 4, 12, 6, 0, 0, 0, 18},

    /* Worlds use all the nodes that the user asks for, rather than crowd the first. */
    {TWO_NODES, W("2,2", 12) "--nodes=2 --gres=gpu:4", 2, 4, 48, 0, 2, 0, 0, 50},
    {TWO_NODES, W("4,1", 6) "--nodes=2 --gres=gpu:4", 2, 4, 30, 0, 2, 18, 0, 50},
};

START_TEST(the_terms_of_the_sum)
{
    struct job job;
    const struct rf_plan *plan = job_plan(&job, sums[_i].conf, sums[_i].flags);

    ck_assert_uint_eq(plan->layout.grid.nodes, sums[_i].nodes);
    ck_assert_uint_eq(plan->layout.grid.gpus_per_node, sums[_i].gpus_per_node);
    ck_assert_uint_eq(plan->cpus.loader, sums[_i].loader);
    ck_assert_uint_eq(plan->cpus.ranks, sums[_i].ranks);
    ck_assert_uint_eq(plan->cpus.overhead, sums[_i].overhead);
    ck_assert_uint_eq(plan->cpus.rounding, sums[_i].rounding);
    ck_assert_uint_eq(plan->cpus.shortfall, sums[_i].shortfall);
    ck_assert_uint_eq(plan->cpus.total, sums[_i].total);
}
END_TEST

static const struct {
    const char *conf;
    const char *flags;
    uint32_t workers;
    const char *note;
} workers[] = {
    {TWO_NODES, W("4", 8), 8, NULL},
    {TWO_NODES, W("4", 10), 10, "need 40 CPUs on a node, and it can give 32, so they share"},
    {TWO_NODES, W("4", 9), 9, "--dp-workers=8 would fit"},
    {TWO_NODES "OnExcess=reduce", W("4", 10), 8, "reduced to 8"},
    {TWO_NODES "OnExcess=reduce", W("4", 1024), 8, "reduced to 8"},
    {TWO_NODES "OnExcess=reduce MaxCpusPerGpu=5", W("2", 6), 5, "MaxCpusPerGpu=5 allows 10"},
    {TWO_NODES "OnExcess=reduce", W("4", 40) "--dp-tensor-parallel=4", 29, "reduced to 29"},

    /* The default: the site's, else a GPU's even share of the node. */
    {TWO_NODES, WORLDS "1", 8, NULL},
    {TWO_NODES, WORLDS "4,4", 8, NULL},
    {TWO_NODES, WORLDS "4 --dp-rank-cpus=2", 6, NULL},
    {TWO_NODES "MaxCpusPerGpu=5", WORLDS "4", 5, NULL},
    {TWO_NODES SMT "CpusPerNode=30", WORLDS "4", 6, NULL},
    {TWO_NODES SMT "CpuUnit=core", WORLDS "4", 4, NULL},
    {TWO_NODES SMT, WORLDS "4 --threads-per-core=1", 4, NULL},
    {TWO_NODES "DefaultWorkers=3", WORLDS "4", 3, NULL},
    {TWO_NODES "DefaultWorkers=0", WORLDS "4", 0, NULL},
    {TWO_NODES "DefaultWorkers=12 OnExcess=reject", WORLDS "4", 8, "reduced to 8"},
};

START_TEST(the_workers)
{
    struct job job;
    const struct rf_plan *plan = job_plan(&job, workers[_i].conf, workers[_i].flags);

    ck_assert_uint_eq(plan->request.training.workers, workers[_i].workers);
    expect_note(&job, workers[_i].note);
}
END_TEST

static const struct {
    const char *conf;
    const char *flags;
    uint32_t cpus_per_task, kept;
    const char *note;
} own_cpus[] = {
    {TWO_NODES, W("4", 6) "--cpus-per-task=2", 6, 0, "--cpus-per-task raised from 2 to 6"},
    {TWO_NODES, W("4", 6) "--cpus-per-task=6", 6, 0, NULL},
    {TWO_NODES, W("4", 6) "--cpus-per-task=8", 8, 8, NULL},
    {TWO_NODES, W("4,4", 6) "--cpus-per-task=12", 25, 0, "raised from 12 to 25"},
    {TWO_NODES, W("4", 6) "--cpus-per-gpu=2", 6, 0, "gives 8 CPUs on a node; raised to 24"},
    {TWO_NODES, W("4", 6) "--cpus-per-gpu=7", 7, 4, NULL},
    {TWO_NODES, W("4,4", 6) "--cpus-per-gpu=7", 28, 6, NULL},
    {TWO_NODES, W("4", 6) "--mincpus=25", 7, 4, NULL},
    {TWO_NODES, W("2", 6) "--exclusive", 16, 20, NULL},
    {TWO_NODES "MaxCpusPerGpu=8", W("2", 12) "--exclusive", 16, 8, NULL},
    {TWO_NODES "MaxCpusPerGpu=8", W("2", 6) "--cpus-per-task=12", 12, 12,
     "24 CPUs on a node, above the 16 of MaxCpusPerGpu=8; kept"},
    {TWO_NODES SMT, W("4", 2) "--cpus-per-task=5", 6, 16, "raised from 5 to 6"},
    {TWO_NODES SMT "CpusPerNode=30", W("4", 2) "--cpus-per-task=7", 6, 16,
     "ask for 28 CPUs on a node; lowered to 24"},
    {TWO_NODES "MaxMemPerCpu=4G", W("4", 2) "--mem=64G", 4, 8, NULL},
    {TWO_NODES "MaxMemPerCpu=4G", W("4", 2) "--mem=65G", 5, 12, NULL},
    {TWO_NODES "MaxMemPerCpu=4G", W("4", 6) "--mem=64G", 6, 0, NULL},
    {TWO_NODES "MaxMemPerCpu=4G MemoryPerNode=96G", W("4", 2) "--mem=0", 6, 16, NULL},
    {TWO_NODES "Exclusive=YES", W("4", 2), 8, 24, NULL},
};

START_TEST(too_few_cpus_are_raised_and_more_are_kept)
{
    struct job job;
    const struct rf_plan *plan = job_plan(&job, own_cpus[_i].conf, own_cpus[_i].flags);

    ck_assert_uint_eq(plan->cpus_per_task, own_cpus[_i].cpus_per_task);
    ck_assert_uint_eq(plan->cpus.kept, own_cpus[_i].kept);
    expect_note(&job, own_cpus[_i].note);
}
END_TEST

static const struct {
    const char *conf;
    const char *flags;
    uint32_t mebibytes;
    const char *note;
} memories[] = {
    {TWO_NODES, W("4", 6), 0, NULL},
    {TWO_NODES "DefMemPerCpu=1000", W("8", 6), 24000, NULL},
    {TWO_NODES "DefMemPerCpu=1000", W("4", 6) "--mem=10G", 10240, NULL},
    {TWO_NODES "DefMemPerCpu=1000", W("4", 6) "--mem-per-cpu=500", 12000, NULL},
    {TWO_NODES, W("6", 6) "--mem-per-gpu=1G", 3072, NULL},
    {TWO_NODES "MemoryPerNode=128G", W("4", 6) "--mem=0", 131072, NULL},
    {TWO_NODES "MemoryPerNode=128G", W("4", 6) "--mem-per-cpu=8G", 131072,
     "at 8192 MiB per CPU its memory allows 16, so they share them"},
    {TWO_NODES "MemoryPerNode=128G", W("4", 6) "--mem-per-cpu=8G --cpus-per-task=6", 196608,
     "24 CPUs at 8192 MiB each come to more than a node's 131072 MiB"},
    {TWO_NODES "MaxMemPerCpu=2G", W("4", 6) "--mem-per-cpu=4G", 65536, "Slurm will add CPUs"},
};

START_TEST(the_memory_is_shown)
{
    struct job job;

    job_plan(&job, memories[_i].conf, memories[_i].flags);
    ck_assert_uint_eq(job.proposal.memory_per_node, memories[_i].mebibytes);
    expect_note(&job, memories[_i].note);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, the_terms_of_the_sum, sums);
    ADD_TABLE(tests, the_workers, workers);
    ADD_TABLE(tests, too_few_cpus_are_raised_and_more_are_kept, own_cpus);
    ADD_TABLE(tests, the_memory_is_shown, memories);
}
