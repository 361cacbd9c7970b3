#include "tests/planner/support/job.h"

#define SITE                                                                    \
    "PartitionName=cpu Nodes=9 CpusPerNode=64 GpusPerNode=0\n"                  \
    "PartitionName=small Default=YES Nodes=2 CpusPerNode=16 GpusPerNode=2\n"    \
    "PartitionName=big Nodes=4 CpusPerNode=64 GpusPerNode=8\n"                  \
    "PartitionName=smt Nodes=4 CpusPerNode=64 GpusPerNode=8 ThreadsPerCore=2\n" \
    "PartitionName=mixed GpuType=a100 Nodes=1 CpusPerNode=96 GpusPerNode=8\n"   \
    "PartitionName=mixed GpuType=v100 Nodes=2 CpusPerNode=24 GpusPerNode=4\n"   \
    "PartitionName=trial GpuType=t4 Nodes=1 CpusPerNode=8 GpusPerNode=2 Mode=advise\n"

static const struct {
    const char *flags;
    const char *partitions;
    uint32_t nodes, total;
    const char *note;
} choices[] = {
    {W("4", 6), "small", 2, 24, NULL},
    {W("4", 6) "--partition=big", "big", 1, 24, NULL},

    /* A list gets a job that fits each of its partitions. */
    {W("4", 6) "--partition=big,small", "big,small", 2, 24, NULL},
    {W("4", 5) "--partition=big,smt", "big,smt", 1, 24, NULL},
    {W("2", 10) "--partition=big,small", "big,small", 1, 16, "they share"},
    {W("4", 6) "--partition=big,big", "big", 1, 24, NULL},

    /* It is narrowed to those that can hold the job. */
    {W("8", 6) "--partition=small,big", "big", 1, 48,
     "can only run in partition big: a world of 8 needs more than the 4 GPUs of partition small"},
    {W("8", 6) "--partition=big,cpu,smt", "big,smt", 1, 48, "partition cpu has no GPUs"},
    {W("8", 6) "--partition=other,big", "big", 1, 48, "does not describe partition 'other'"},
    {W("8", 6) "--partition=big;smt,big", "big", 1, 48, "does not describe partition 'big;smt'"},

    /* A type picks its line; without one, the job suits every type that can hold it. */
    {WORLDS "4 --partition=mixed --gres=gpu:a100:4", "mixed", 1, 48, NULL},
    {WORLDS "4 --partition=mixed --gres=gpu:v100:4", "mixed", 1, 24, NULL},
    {WORLDS "4 --partition=mixed --gres=gpu:4", "mixed", 1, 24, NULL},
    {WORLDS "8 --partition=mixed --gres=gpu:8", "mixed", 1, 96, NULL},
    {WORLDS "12 --partition=mixed --gpus=12", "mixed", 3, 72, NULL},
    {WORLDS "4 --partition=big --gres=gpu:h100:4", "big", 1, 32, NULL},
};

START_TEST(the_partitions_of_a_job)
{
    struct job job;
    const struct rf_plan *plan = job_plan(&job, SITE, choices[_i].flags);

    ck_assert_str_eq(job.proposal.partitions, choices[_i].partitions);
    ck_assert_uint_eq(plan->layout.grid.nodes, choices[_i].nodes);
    ck_assert_uint_eq(plan->cpus.total, choices[_i].total);
    expect_note(&job, choices[_i].note);
}
END_TEST

static const struct {
    const char *conf;
    const char *flags;
    const char *message;
} refusals[] = {
    {SITE, WORLDS "1 --partition=bgi",
     "'bgi'; use --partition with one of: small, big, smt, mixed, trial"},
    {SITE, WORLDS "1 --partition=,", "does not describe partition ''"},
    {SITE, "--partition=mixed --gpus=h100:1", "no GPUs of type h100; use one of: a100, v100"},
    {SITE, WORLDS "1 --partition=a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,big", "more than 16 partitions"},
    {SITE, WORLDS "64 --partition=big,small", "the 32 GPUs of partition big; use a world of 32"},
    {"CpusPerNode=8 GpusPerNode=1\nPartitionName=a\nPartitionName=b", WORLDS "1",
     "no default partition with GPUs; use --partition with one of: a, b"},
};

START_TEST(no_partition_can_hold_the_job)
{
    struct job job;

    ck_assert(!job_try(&job, refusals[_i].conf, refusals[_i].flags));
    expect_within(job.error.text, refusals[_i].message);
}
END_TEST

START_TEST(partitions_that_share_no_plan_leave_the_first)
{
    struct job job;

    job_plan(&job,
             "PartitionName=wide Nodes=1 CpusPerNode=64 GpusPerNode=8\n"
             "PartitionName=long Nodes=8 CpusPerNode=8 GpusPerNode=1",
             WORLDS "8 --partition=long,wide");
    ck_assert_str_eq(job.proposal.partitions, "long");
    expect_note(&job, "only run in partition long: no one plan suits all of long,wide");
}
END_TEST

static const struct {
    const char *conf;
    const char *flags;
    bool planned, advise_only;
} modes[] = {
    {SITE, WORLDS "2", true, false},
    {SITE, WORLDS "2 --partition=trial", true, true},
    {SITE, WORLDS "2 --partition=trial,small", true, false},
    {SITE, WORLDS "2 --partition=trial,cpu", true, true},
    {SITE, WORLDS "64 --partition=trial,small", false, false},
    {SITE, WORLDS "2 --partition=other", false, false},
    /* Advice never turns a job away. */
    {SITE, WORLDS "64 --partition=trial", false, true},
    {SITE, "--partition=trial --gpus=h100:1", false, true},
    {"Mode=advise\n" SITE, WORLDS "2 --partition=other", false, true},
    {"Mode=advise\n" SITE, WORLDS "2 --overcommit", false, true},
};

START_TEST(the_mode_is_that_of_the_partition)
{
    struct job job;

    ck_assert_int_eq(job_try(&job, modes[_i].conf, modes[_i].flags), modes[_i].planned);
    ck_assert_int_eq(job.proposal.advise_only, modes[_i].advise_only);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, the_partitions_of_a_job, choices);
    ADD_TABLE(tests, no_partition_can_hold_the_job, refusals);
    tcase_add_test(tests, partitions_that_share_no_plan_leave_the_first);
    ADD_TABLE(tests, the_mode_is_that_of_the_partition, modes);
}
