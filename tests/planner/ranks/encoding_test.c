#include <stdlib.h>

#include "planner/ranks/encoding.h"
#include "planner/ranks/rank_environment.h"
#include "tests/planner/support/job.h"

/* Queued jobs outlive an upgrade, so these two texts have to stay readable. */
#define PLAN                                                                    \
    "rankfit:1;worlds=4,4;workers=6;origin=1;nodes=2;gpus_per_node=4;widest=4;" \
    "tasks_per_node=1;cpus_per_task=25;loader=48;overhead=2;total=50"
#define LAUNCH "rankfit-launch:1;address=n1;run_id=r7;workers=6;world_size=8;nodes=2;port=20000"

START_TEST(the_text_of_a_plan)
{
    char buffer[RF_ENCODED_PLAN_SIZE];
    struct rf_text text = rf_text_in(buffer, sizeof(buffer));
    struct job job;

    rf_plan_encode(job_plan(&job, TWO_NODES, W("4,4", 6)), &text);
    ck_assert_str_eq(buffer, PLAN);
}
END_TEST

static void expect_plan_to_survive(const struct rf_plan *plan)
{
    char buffer[RF_ENCODED_PLAN_SIZE];
    struct rf_text text = rf_text_in(buffer, sizeof(buffer));
    struct rf_plan decoded;

    rf_plan_encode(plan, &text);
    ck_assert(!text.cut && !strpbrk(buffer, " \n"));
    memset(&decoded, 0xab, sizeof(decoded));
    ck_assert(rf_plan_decode(buffer, &decoded));
    ck_assert(rf_request_same_worlds(&decoded.request, &plan->request));
    memcpy(decoded.request.world_sizes, plan->request.world_sizes,
           sizeof(decoded.request.world_sizes));
    ck_assert_mem_eq(&decoded, plan, sizeof(decoded));
}

static const char *const requests[] = {
    W("4,1", 0),
    W("4", 20) "--nodes=2",
    W("8", 1) "--dp-rank-cpus=1 --dp-global-batch=64 --dp-micro-batch=2 --dp-tensor-parallel=2 "
              "--dp-pipeline-parallel=2 --dp-env=none --dp-loader=force --exclusive",
};

START_TEST(a_plan_survives_the_round_trip)
{
    struct job job = {0};

    expect_plan_to_survive(job_plan(
        &job, TWO_NODES "ThreadsPerCore=2 CpuUnit=core PortRange=2000-3000", requests[_i]));
}
END_TEST

START_TEST(the_largest_plan_fits_its_buffer)
{
    char flags[RF_MAX_OPTION_LENGTH];
    struct rf_text text = rf_text_in(flags, sizeof(flags));
    struct job job = {0};

    rf_text_add(&text, "--dp-workers=1024 --dp-rank-cpus=1024 " WORLDS "64");
    for (int i = 1; i < RF_MAX_WORLDS; i++)
        rf_text_add(&text, ",64");
    expect_plan_to_survive(job_plan(
        &job, "PartitionName=p CpusPerNode=16384 GpusPerNode=64 ThreadsPerCore=16 CpuUnit=core",
        flags));
}
END_TEST

static const char *const surroundings[] = {
    "billing=high " PLAN " {\"note\": 1}",
    "first line\n" PLAN "\nlast line",
    "rankfit:1;worlds=1;total=1 " PLAN,
    PLAN ";from_a_later_release=yes;total_seconds=9",
};

START_TEST(the_last_plan_is_found_among_other_words)
{
    struct rf_plan plan;

    ck_assert(rf_plan_decode(surroundings[_i], &plan));
    ck_assert_uint_eq(plan.cpus.total, 50);
}
END_TEST

#define ONE_WORLD(pairs)                                                               \
    "rankfit:1;" pairs ";worlds=8;workers=6;nodes=2;gpus_per_node=4;tasks_per_node=4;" \
    "cpus_per_task=6;total=48"

/* The first of a repeated key counts. */
static const char *const forged_plans[] = {
    NULL,
    "",
    "rankfit:1;",
    "rankfit:2;worlds=4,4",
    "rankfit:1;worlds=4,4;workers=6",
    "x" PLAN,
    "rankfit:1;worlds=4;nodes=1;gpus_per_node=4;tasks_per_node=4;cpus_per_task=6;total=24",
    "rankfit:1;worlds=4;workers=6;gpus_per_node=4;tasks_per_node=4;cpus_per_task=6;total=24",
    "rankfit:12;worlds=4;workers=6;nodes=1;gpus_per_node=4;tasks_per_node=4;cpus_per_task=6;total="
    "24",
    ONE_WORLD("worlds="),
    ONE_WORLD("worlds=0"),
    ONE_WORLD("worlds=7"),
    ONE_WORLD("worlds=65536"),
    ONE_WORLD("nodes=0"),
    ONE_WORLD("workers=-1"),
    ONE_WORLD("workers=4294967295"),
    ONE_WORLD("origin=3"),
    ONE_WORLD("origin=1;loader_mode=3"),
    ONE_WORLD("gpus_per_node=65"),
    ONE_WORLD("cpus_per_core=0"),
    ONE_WORLD("tensor_parallel=0"),
    ONE_WORLD("tensor_parallel=3"),
    ONE_WORLD("global_batch=7"),
    ONE_WORLD("first_port=22"),
    ONE_WORLD("first_port=30000"),
};

START_TEST(a_forged_plan_is_no_plan)
{
    struct rf_plan plan;

    ck_assert(rf_plan_decode(ONE_WORLD("widest=4"), &plan));
    ck_assert(!rf_plan_decode(forged_plans[_i], &plan));
}
END_TEST

/* 0.1.0 wrote worker_cpus among the options' keys. */
START_TEST(a_plan_of_the_first_release_opens)
{
    struct rf_plan plan;

    ck_assert(
        rf_plan_decode("rankfit:1;worlds=8;workers=1;rank_cpus=1;worker_cpus=2;global_batch=64;"
                       "micro_batch=2;tensor_parallel=2;pipeline_parallel=2;no_variables=1;"
                       "report=1;nodes=2;gpus_per_node=4;widest=4;tasks_per_node=4;"
                       "cpus_per_task=8;cpus_per_core=2;loader=8;ranks=8;rounding=48;kept=40;"
                       "total=64;first_port=2000;last_port=3000",
                       &plan));
    ck_assert_mem_eq(&plan.request.training,
                     (&(struct rf_training){.workers = 1,
                                            .rank_cpus = 1,
                                            .worker_cpus = 2,
                                            .global_batch = 64,
                                            .micro_batch = 2,
                                            .tensor_parallel = 2,
                                            .pipeline_parallel = 2,
                                            .no_variables = 1,
                                            .report = RF_REPORT_QUIET,
                                            .loader_mode = RF_UNSET,
                                            .origin = RF_ORIGIN_DEFAULT}),
                     sizeof(struct rf_training));
    ck_assert(!plan.keeps_tasks && plan.cpu_multiplier == 1);
    ck_assert_uint_eq(plan.cpus.total, 64);
    ck_assert_uint_eq(plan.ports.last, 3000);
}
END_TEST

START_TEST(the_largest_launch_survives_the_round_trip)
{
    struct rf_launch decoded = {0};
    struct rf_launch launch = {
        .training = {.workers = 1024,
                     .rank_cpus = 1024,
                     .worker_cpus = 16,
                     .global_batch = 1 << 29,
                     .micro_batch = 1 << 19,
                     .tensor_parallel = 256,
                     .pipeline_parallel = 16,
                     .no_variables = 1,
                     .report = RF_REPORT_QUIET,
                     .loader_mode = RF_LOADER_FORCE,
                     .origin = RF_ORIGIN_AUTO},
        .world = RF_MAX_WORLDS - 1,
        .world_size = RF_MAX_RANKS,
        .nodes = RF_MAX_RANKS,
        .for_launcher = 1,
        .bind = 1,
        .only_world = 1,
        .port = 65534,
    };
    char buffer[RF_ENCODED_LAUNCH_SIZE];
    struct rf_text text = rf_text_in(buffer, sizeof(buffer));

    memset(launch.address, 'a', sizeof(launch.address) - 1);
    memset(launch.run_id, 'r', sizeof(launch.run_id) - 1);
    rf_launch_encode(&launch, &text);
    ck_assert(!text.cut && rf_launch_decode(buffer, &decoded));
    ck_assert(memcmp(&decoded, &launch, sizeof(launch)) == 0);
}
END_TEST

/* Whatever is accepted has to be safe for what slurmstepd then does with it. */
START_TEST(damaged_text_is_refused_or_safe_to_use)
{
    static const char alphabet[] = "00123456789;=, \xff";
    static struct rf_variables variables;
    uint32_t plans = 0, launches = 0;
    uint64_t seed = 12;

    for (int round = 0; round < 20000; round++) {
        char plan_text[256] = PLAN, launch_text[256] = LAUNCH ";tensor_parallel=2;global_batch=8";
        struct rf_placed_world *placement = NULL;
        struct rf_launch launch;
        struct rf_plan plan;

        damage(&seed, plan_text, sizeof(plan_text), alphabet);
        damage(&seed, launch_text, sizeof(launch_text), alphabet);
        variables = (struct rf_variables){.inherited = NULL};
        if (rf_plan_decode(plan_text, &plan)) {
            rf_environment_of_script(&plan, true, &variables);
            plans += rf_plan_place(&plan, &placement) == RF_FITS;
            free(placement);
        }
        if (rf_launch_decode(launch_text, &launch)) {
            struct rf_task task = rf_task_in_block(&launch, launch.world_size - 1);

            EXPECT(task.node == launch.nodes - 1, "%s", launch_text);
            rf_environment_of_task(&launch, &task, &variables);
            launches++;
        }
    }
    ck_assert(plans > 500 && launches > 500);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_text_of_a_plan);
    ADD_TABLE(tests, a_plan_survives_the_round_trip, requests);
    tcase_add_test(tests, the_largest_plan_fits_its_buffer);
    ADD_TABLE(tests, the_last_plan_is_found_among_other_words, surroundings);
    tcase_add_test(tests, a_plan_of_the_first_release_opens);
    ADD_TABLE(tests, a_forged_plan_is_no_plan, forged_plans);
    tcase_add_test(tests, the_largest_launch_survives_the_round_trip);
    tcase_add_test(tests, damaged_text_is_refused_or_safe_to_use);
}
