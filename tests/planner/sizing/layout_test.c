#include "tests/planner/support/job.h"

static const struct {
    const char *conf;
    const char *flags;
    uint32_t ranks, nodes, gpus_per_node, tasks_per_node;
    const char *note;
} layouts[] = {
    /* One world has a task per rank, several a task per node. */
    {TWO_NODES, WORLDS "8", 8, 2, 4, 4, NULL},
    {TWO_NODES, WORLDS "4,4", 8, 2, 4, 1, NULL},
    {TWO_NODES, WORLDS "4,1", 5, 2, 3, 1, "1 of the job's 6 GPUs will be idle"},
    {MANY_NODES, WORLDS "4,1", 5, 2, 3, 1, "1 of the job's 6 GPUs will be idle"},
    {MANY_NODES, WORLDS "9", 9, 3, 3, 3, NULL},
    {MANY_NODES, WORLDS "15", 15, 5, 3, 3, NULL},
    {MANY_NODES, WORLDS "256", 256, 64, 4, 4, NULL},
    {MANY_NODES, WORLDS "3,3,3", 9, 3, 3, 1, NULL},
    {MANY_NODES, WORLDS "1,1,1,1,1", 5, 5, 1, 1, NULL},
    {TWO_NODES "GpusPerNode=6", WORLDS "8", 8, 2, 4, 4, NULL},
    {TWO_NODES "GpusPerNode=6", WORLDS "10", 10, 2, 5, 5, NULL},
    {TWO_NODES "GpusPerNode=6", WORLDS "4,4,4", 12, 2, 6, 1, NULL},
    {"PartitionName=gpu CpusPerNode=32 GpusPerNode=4", WORLDS "4096", 4096, 1024, 4, 4, NULL},

    /* A node count lets a world spread. */
    {TWO_NODES, WORLDS "4 --nodes=2", 4, 2, 2, 2, NULL},
    {MANY_NODES, WORLDS "5 --nodes=5", 5, 5, 1, 1, NULL},
    {MANY_NODES, WORLDS "8 --nodes=3-8", 8, 4, 2, 2, NULL},
    {MANY_NODES, WORLDS "8 --nodes=1-8", 8, 2, 4, 4, NULL},
    {MANY_NODES, WORLDS "4,4 --nodes=4", 8, 4, 2, 1, NULL},

    /* GPUs, in each spelling. */
    {MANY_NODES, WORLDS "8 --gres=gpu:2", 8, 4, 2, 2, NULL},
    {TWO_NODES, WORLDS "8 --gpus=8", 8, 2, 4, 4, NULL},
    {TWO_NODES, WORLDS "2 --gres=gpu:4", 2, 1, 4, 2, "2 of the job's 4 GPUs will be idle"},
    {TWO_NODES, WORLDS "4,1 --gpus=8", 5, 2, 4, 1, "3 of the job's 8 GPUs will be idle"},
    {MANY_NODES, WORLDS "8 --gpus=8 --gres=gpu:1", 8, 8, 1, 1, NULL},
    {TWO_NODES, WORLDS "8 --gpus-per-task=1", 8, 2, 4, 4, NULL},
    {TWO_NODES, WORLDS "8 --gpus-per-task=4", 8, 2, 4, 1, NULL},
    {TWO_NODES, WORLDS "8 --ntasks-per-gpu=1", 8, 2, 4, 4, NULL},
    {TWO_NODES, WORLDS "4 --gres=gpu:turing:1,gpu:ampere:3", 4, 1, 4, 4, NULL},

    /* Tasks: one per rank, or one per node for a launcher. */
    {TWO_NODES, WORLDS "8 --ntasks=8", 8, 2, 4, 4, NULL},
    {TWO_NODES, WORLDS "8 --ntasks=2", 8, 2, 4, 1, NULL},
    {TWO_NODES, WORLDS "4 --ntasks=1", 4, 1, 4, 1, NULL},
    {TWO_NODES, WORLDS "8 --ntasks-per-node=1", 8, 2, 4, 1, NULL},
    {MANY_NODES, WORLDS "8 --ntasks-per-node=2", 8, 4, 2, 2, NULL},
    {TWO_NODES, WORLDS "4,4 --ntasks=8", 8, 2, 4, 4, NULL},
    {MANY_NODES, WORLDS "4,4 --ntasks=4 --ntasks-per-node=1", 8, 4, 2, 1, NULL},
    {TWO_NODES, WORLDS "8 --ntasks=2 --threads-per-core=1", 8, 2, 4, 1, NULL},

    /* An exclusive job holds whole nodes anyway, so it takes the fewest. */
    {MANY_NODES, WORLDS "1,1,1,1,1 --exclusive", 5, 2, 3, 1, "idle"},

    /* Every spelling of the GPUs. */
    {TWO_NODES, WORLDS "1 --gres=gpu", 1, 1, 1, 1, NULL},
    {TWO_NODES, WORLDS "8 --gres=gpu:a100:4 --nodes=2", 8, 2, 4, 4, NULL},
    {TWO_NODES, WORLDS "8 --gres=gpu:4 --ntasks=8", 8, 2, 4, 4, NULL},
    {TWO_NODES, WORLDS "8 --gres=gpu:4 --ntasks=2 --ntasks-per-node=1", 8, 2, 4, 1, NULL},
    {TWO_NODES, WORLDS "6 --gpus=6", 6, 2, 3, 3, NULL},
    {TWO_NODES, WORLDS "8 --gpus-per-task=1 --ntasks=8", 8, 2, 4, 4, NULL},
    {TWO_NODES, WORLDS "4 --gpus-per-task=1 --nodes=2 --ntasks-per-node=2", 4, 2, 2, 2, NULL},
    {TWO_NODES, WORLDS "8 --gpus-per-task=4 --nodes=2", 8, 2, 4, 1, NULL},
    {TWO_NODES, WORLDS "4 --ntasks-per-gpu=1 --ntasks=4", 4, 1, 4, 4, NULL},
};

START_TEST(the_layout_keeps_what_the_user_states)
{
    struct job job;
    const struct rf_plan *plan = job_plan(&job, layouts[_i].conf, layouts[_i].flags);

    ck_assert_uint_eq(rf_request_ranks(&plan->request), layouts[_i].ranks);
    ck_assert_uint_eq(plan->layout.grid.nodes, layouts[_i].nodes);
    ck_assert_uint_eq(plan->layout.grid.gpus_per_node, layouts[_i].gpus_per_node);
    ck_assert_uint_eq(plan->layout.tasks_per_node, layouts[_i].tasks_per_node);
    expect_note(&job, layouts[_i].note);
}
END_TEST

static const struct {
    const char *conf;
    const char *flags;
    uint32_t nodes[4];
} splits[] = {
    {TWO_NODES, WORLDS "4,4", {1, 1}},
    {TWO_NODES, WORLDS "4,1", {2, 1}},
    {TWO_NODES, WORLDS "1,4,1,2", {1, 1, 1, 1}},
    {TWO_NODES, WORLDS "3,3,2", {1, 1, 2}},
    {TWO_NODES, WORLDS "4 --nodes=2 --gres=gpu:4", {2}},
    {TWO_NODES, WORLDS "4,2 --nodes=2 --gres=gpu:4", {1, 1}},
};

START_TEST(worlds_are_split_as_little_as_possible)
{
    struct job job;
    const struct rf_plan *plan = job_plan(&job, splits[_i].conf, splits[_i].flags);

    for (uint32_t i = 0; i < plan->request.world_count; i++)
        ck_assert_uint_eq(job.proposal.world_nodes[i], splits[_i].nodes[i]);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, the_layout_keeps_what_the_user_states, layouts);
    ADD_TABLE(tests, worlds_are_split_as_little_as_possible, splits);
}
