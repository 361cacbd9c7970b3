#include <stdlib.h>

#include "planner/ranks/steps.h"
#include "tests/planner/support/job.h"

static const struct {
    const char *flags;
    uint32_t cpus[2]; /* that the job has on each node */
    uint32_t cpus_per_core;
    uint32_t cpus_per_task[3];
} cuts[] = {
    {W("4,4", 6), {25, 25}, 1, {6, 6}},
    {W("2,1,1", 6), {25}, 1, {6, 6, 6}},
    {W("4,1", 6), {19, 19}, 1, {6, 6}},
    {W("1,1", 5), {14}, 2, {6, 6}},
    {W("4,4", 6) "--dp-tensor-parallel=4", {13, 13}, 1, {3, 3}},
    /* The ranks take the overhead's CPU if they need it, but not as a spare. */
    {W("2,2", 8), {32}, 1, {8, 8}},
    {W("1,1", 6), {32}, 1, {16, 15}},
    /* Too few CPUs are shared evenly. */
    {W("2,2", 10), {32}, 1, {8, 8}},
    {W("2,2", 6), {4}, 1, {1, 1}},
    {W("8", 6), {32, 16}, 1, {4}},
    {W("4,4", 6), {25, 12}, 1, {6, 3}},
};

static bool cut(struct job *job, const char *flags, const uint32_t *cpus, uint32_t cpus_per_core,
                struct rf_step *steps)
{
    const struct rf_plan *plan = job_plan(job, TWO_NODES, flags);
    const struct rf_node_resources nodes[] = {{.cpus = cpus[0]}, {.cpus = cpus[1]}};
    const struct rf_resources resources = {plan->layout.grid.nodes, nodes, cpus_per_core, 1};
    struct rf_placed_world *placement = NULL;
    bool fits;

    ck_assert_int_eq(rf_plan_place(plan, &placement), RF_FITS);
    fits = rf_steps_cut(&plan->request, placement, &resources, steps, &job->error);
    free(placement);
    return fits;
}

START_TEST(cpus_go_by_need)
{
    struct rf_step steps[3] = {0};
    struct job job;

    ck_assert(cut(&job, cuts[_i].flags, cuts[_i].cpus, cuts[_i].cpus_per_core, steps));
    for (size_t i = 0; i < RF_COUNT_OF(steps); i++)
        ck_assert_uint_eq(steps[i].cpus_per_task, cuts[_i].cpus_per_task[i]);
}
END_TEST

/* Slurm would leave such a step waiting for ever. */
START_TEST(fewer_cores_than_ranks_are_refused)
{
    struct rf_step steps[2];
    struct job job;

    ck_assert(!cut(&job, W("2,2", 6), (const uint32_t[]){6, 0}, 2, steps));
    expect_within(job.error.text, "6 CPUs on a node with 4 ranks, and each needs a core; give");
}
END_TEST

static const struct {
    uint64_t free;
    uint32_t per_socket;
    uint32_t sizes[4];
    uint32_t waves[4];
} orders[] = {
    {0xf, 2, {1, 1, 2}, {2, 2, 1}},
    {0xf, 2, {1, 1, 1, 1}, {1, 1, 1, 1}},
    {0xf, 0, {1, 1, 2}, {2, 2, 1}},
    /* The job's first GPU is its socket's last. */
    {0xe, 2, {2, 1}, {2, 1}},
    {0xff, 4, {3, 3, 1, 1}, {1, 3, 2, 4}},
    {0xff, 4, {2, 2, 3, 1}, {3, 3, 1, 2}},
    {0xff, 4, {2, 6}, {2, 1}},
    /* One of them has to lie across the sockets. */
    {0xff, 4, {3, 3, 2}, {1, 1, 2}},
    {UINT64_MAX, 32, {32, 31, 1}, {1, 2, 3}},
};

START_TEST(steps_are_made_in_an_order_that_keeps_each_on_a_socket)
{
    struct rf_node_gpus node = {.free = orders[_i].free, .per_socket = orders[_i].per_socket};
    struct rf_placed_world worlds[4];
    uint32_t waves[4] = {0}, first_node = 0, count = 0;

    for (; count < 4 && orders[_i].sizes[count]; count++)
        worlds[count] = (struct rf_placed_world){1, orders[_i].sizes[count], &first_node};
    rf_steps_schedule(worlds, count, &node, waves);
    ck_assert_mem_eq(waves, orders[_i].waves, sizeof(waves));
    ck_assert_uint_eq(node.free, 0);
}
END_TEST

START_TEST(a_step_waits_only_for_others_on_its_nodes)
{
    struct rf_node_gpus nodes[] = {{.free = 0xf, .per_socket = 2},
                                   {.free = 0xf, .per_socket = 2},
                                   {.free = 0xf, .per_socket = 2}};
    uint32_t indexes[] = {0, 1, 2}, waves[3];
    const struct rf_placed_world worlds[] = {
        {1, 1, &indexes[1]}, {2, 2, indexes}, {1, 1, &indexes[2]}};

    rf_steps_schedule(worlds, 3, nodes, waves);
    ck_assert_mem_eq(waves, ((uint32_t[]){2, 1, 1}), sizeof(waves));
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, cpus_go_by_need, cuts);
    ADD_TABLE(tests, steps_are_made_in_an_order_that_keeps_each_on_a_socket, orders);
    tcase_add_test(tests, a_step_waits_only_for_others_on_its_nodes);
    tcase_add_test(tests, fewer_cores_than_ranks_are_refused);
}
