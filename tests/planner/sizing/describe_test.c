#include "planner/sizing/describe.h"
#include "tests/planner/support/job.h"

static const struct {
    const char *conf;
    const char *flags;
    const char *line;
} sums[] = {
    {TWO_NODES, W("4,4", 6),
     "50 CPUs = 48 loader (4+4 ranks x 6 workers) + 2 overhead, on 2 nodes x 4 GPUs"},
    {TWO_NODES, W("1", 1), "1 CPU = 1 loader (1 rank x 1 worker), on 1 node x 1 GPU"},
    {TWO_NODES, W("4", 0),
     "4 CPUs = 0 loader (4 ranks x 0 workers) + 4 for the ranks, on 1 node x 4 GPUs"},
    {TWO_NODES, W("4", 10),
     "32 CPUs = 40 loader (4 ranks x 10 workers) - 8 shortfall, on 1 node x 4 GPUs"},
    {TWO_NODES, W("8", 6) "--dp-tensor-parallel=4 --cpus-per-task=4",
     "32 CPUs = 12 loader (2 loading ranks x 6 workers) + 6 for the ranks + 6 rounding + 8 that "
     "you asked for, on 2 nodes x 4 GPUs"},
    {TWO_NODES "ThreadsPerCore=2 CpuUnit=core", W("4", 3) "--ntasks=1",
     "24 CPUs = 24 loader (4 ranks x 3 workers x 2 threads), on 1 node x 4 GPUs, one task per "
     "node for a launcher such as torchrun"},
    {MANY_NODES, W("1,1,1,1,1,1,1,1,4", 2),
     "27 CPUs = 24 loader (12 ranks x 2 workers) + 3 overhead, on 3 nodes x 4 GPUs"},
};

START_TEST(the_arithmetic_in_one_line)
{
    char buffer[256];
    struct rf_text text = rf_text_in(buffer, sizeof(buffer));
    struct job job;

    rf_describe_arithmetic(job_plan(&job, sums[_i].conf, sums[_i].flags), &text);
    ck_assert_str_eq(buffer, sums[_i].line);
}
END_TEST

static const struct {
    const char *flags;
    const char *plain;
} equivalents[] = {
    {W("8", 6), "--nodes=2 --ntasks-per-node=4 --cpus-per-task=6 --gres=gpu:4"},
    {W("4,4", 6) "--mem=0",
     "--nodes=2 --ntasks-per-node=1 --cpus-per-task=25 --gres=gpu:4 --mem=0M"},
    {"--gres=gpu:4 --ntasks=2 --dp-workers=6", "--ntasks=2 --gres=gpu:4 --cpus-per-task=12"},
    {"--gpus=a100:6 --mem=1G", "--gpus=a100:6 --cpus-per-gpu=8 --mem=1024M"},
    {WORLDS "6 --gpus=a100:6 --mem-per-gpu=1G",
     "--nodes=2 --ntasks-per-node=3 --cpus-per-task=8 --gres=gpu:a100:3 --mem-per-gpu=1024M"},
    {W("2", 1) "--exclusive --threads-per-core=1 --mem-per-cpu=9",
     "--nodes=1 --ntasks-per-node=2 --cpus-per-task=16 --gres=gpu:2 --threads-per-core=1 "
     "--exclusive --mem-per-cpu=9M"},
};

START_TEST(the_equivalent_plain_flags)
{
    char buffer[256] = "";
    struct rf_text text = rf_text_in(buffer, sizeof(buffer));
    struct job job;

    job_plan(&job, TWO_NODES, equivalents[_i].flags);
    rf_describe_flags(&job.proposal, &job.job_flags, &text);
    expect_within(buffer, "--partition=gpu ");
    ck_assert_str_eq(buffer + strlen("--partition=gpu "), equivalents[_i].plain);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, the_arithmetic_in_one_line, sums);
    ADD_TABLE(tests, the_equivalent_plain_flags, equivalents);
}
