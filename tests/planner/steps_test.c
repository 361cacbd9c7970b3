#include "planner/steps.h"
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
    struct rf_placement *placement = NULL;
    bool fits;

    ck_assert_int_eq(rf_plan_place(plan, &placement), RF_FITS);
    fits = rf_steps_cut(&plan->request, placement, &resources, steps, &job->error);
    rf_placement_destroy(placement);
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

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, cpus_go_by_need, cuts);
    tcase_add_test(tests, fewer_cores_than_ranks_are_refused);
}
