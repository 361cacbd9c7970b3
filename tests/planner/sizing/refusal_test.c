#include <stdio.h>

#include "tests/planner/support/job.h"

#define BATCH(global, micro) " --dp-global-batch=" #global " --dp-micro-batch=" #micro

/* `fix` is all that follows the cause. */
static const struct {
    const char *conf;
    const char *flags;
    const char *cause;
    const char *fix;
} refusals[] = {
    {TWO_NODES "OnExcess=reject", W("4", 10), "10 workers per rank need 40 CPUs",
     "use --dp-workers=8"},
    {TWO_NODES "OnExcess=reject", W("4,4", 9), "need 36 CPUs", "use --dp-workers=8"},
    {TWO_NODES "OnExcess=reject MaxCpusPerGpu=6", W("1", 7), "MaxCpusPerGpu=6 allows 6",
     "use --dp-workers=6"},
    {TWO_NODES "OnExcess=reduce", W("4", 1) "--dp-rank-cpus=9", "9 CPUs of their own",
     "lower --dp-rank-cpus"},
    {TWO_NODES "CpusPerNode=2", WORLDS "4", "cannot give a core to each",
     "spread the job with a larger --nodes, or use fewer tasks"},

    {TWO_NODES, WORLDS "5", "a world of 5 does not lie evenly", "use a world of 4 or 6"},
    {MANY_NODES, WORLDS "5", "a world of 5 does not lie evenly", "use a world of 4 or 6"},
    {TWO_NODES, WORLDS "7", "a world of 7", "use a world of 6 or 8"},
    {TWO_NODES, WORLDS "9", "more than the 8 GPUs of partition gpu", "use a world of 8"},
    {TWO_NODES, WORLDS "65536", "more than the 8 GPUs", "use a world of 8"},
    {TWO_NODES "MaxWorldSize=5", WORLDS "8", "above MaxWorldSize=5", "use a world of 4"},
    {TWO_NODES, WORLDS "5,3", "a world of 5", "use a world of 4"},
    {TWO_NODES, WORLDS "5 --nodes=1", "a world of 5", "use a world of 4"},
    {TWO_NODES, WORLDS "5" BATCH(64, 4), "a world of 5", "use a world of 4 or 8"},
    {TWO_NODES, WORLDS "5" BATCH(7, 2), "a world of 5",
     "use a world of 4 or 6, with another --dp-global-batch"},
    {TWO_NODES, WORLDS "4,4,1", "the 3 worlds need 9 GPUs", "submit them as several jobs"},
    {TWO_NODES "Nodes=3", WORLDS "8,3,1,1", "need 13 GPUs", "submit them as several jobs"},
    {TWO_NODES "GpusPerNode=5", WORLDS "3,3,3", "do not lie evenly on 2 nodes of 5 GPUs",
     "submit them as several jobs"},
    {TWO_NODES "GpusPerNode=0", WORLDS "1", "no partition has GPUs",
     "slurm.conf needs Gres=gpu:N on its nodes"},

    {TWO_NODES, WORLDS "6 --dp-tensor-parallel=4", "tensor parallel 4", "use a world of 4 or 8"},
    {TWO_NODES, WORLDS "8 --dp-tensor-parallel=3", "tensor parallel 3", "use a world of 6"},
    {MANY_NODES, WORLDS "8 --dp-pipeline-parallel=5", "pipeline parallel 5", "use a world of 15"},
    {TWO_NODES, WORLDS "8 --dp-tensor-parallel=65536 --dp-pipeline-parallel=65536",
     "does not divide", "lower --dp-tensor-parallel or --dp-pipeline-parallel"},

    {TWO_NODES, WORLDS "4" BATCH(100, 8),
     "global batch 100 does not divide into 4 ranks x micro-batch 8",
     "use --dp-global-batch=96 or 128"},
    {TWO_NODES, WORLDS "4" BATCH(8, 8), "global batch 8", "use --dp-global-batch=32"},
    {TWO_NODES, WORLDS "4 --dp-global-batch=10", "into 4 ranks", "use --dp-global-batch=8 or 12"},
    {TWO_NODES, WORLDS "4,3" BATCH(100, 8), "4 ranks", "use --dp-global-batch=96 or 192"},
    {TWO_NODES, WORLDS "8 --dp-tensor-parallel=4" BATCH(100, 8), "2 data-parallel ranks",
     "use --dp-global-batch=96 or 112"},
    {TWO_NODES, WORLDS "3" BATCH(1000000000, 1), "3 ranks", "use --dp-global-batch=999999999"},

    {TWO_NODES, WORLDS "8 --gpus=4", "a world of 8 does not fit --gpus=4",
     "leave that to the plan, or use --gpus=8, or --dp-world-sizes=4"},
    {TWO_NODES, WORLDS "8 --gpus=5", "--gpus=5", "leave that to the plan, or use --gpus=8"},
    {TWO_NODES, WORLDS "8 --gpus=4 --ntasks=8", "--ntasks=8 --gpus=4",
     "leave that to the plan, or use --nodes=2 --ntasks-per-node=4 --gpus=8"},
    {TWO_NODES, WORLDS "8 --nodes=1", "--nodes=1", "leave that to the plan, or use --nodes=2"},
    {TWO_NODES, WORLDS "3 --nodes=3", "on the 2 nodes of partition gpu",
     "leave that to the plan, or use --nodes=1"},
    {TWO_NODES, WORLDS "8 --ntasks=4", "a task per rank, or a task per node",
     "leave that to the plan, or use --nodes=2 --ntasks-per-node=4"},
    {TWO_NODES, WORLDS "4,4 --gres=gpu:a100:2", "2 worlds with 8 ranks do not fit",
     "leave that to the plan, or use --nodes=2 --gres=gpu:a100:4"},
    {TWO_NODES, WORLDS "8 --gres=gpu:8", "on nodes of 4 GPUs",
     "leave that to the plan, or use --nodes=2 --gres=gpu:4"},
    {TWO_NODES, WORLDS "8 --gpus-per-task=2 --ntasks=4", "--ntasks=4 --gpus-per-task=2",
     "leave that to the plan, or use --nodes=2 --ntasks-per-node=4 --gres=gpu:4"},

    {TWO_NODES, WORLDS "4 --cpus-per-task=24", "96 CPUs on nodes of 32",
     "leave the CPUs to the plan, or use --cpus-per-task=8"},
    {TWO_NODES, WORLDS "4,4 --cpus-per-gpu=9", "36 CPUs on nodes of 32",
     "leave the CPUs to the plan, or use --cpus-per-gpu=8"},
    {TWO_NODES, WORLDS "4 --mincpus=33", "33 CPUs on nodes of 32",
     "leave the CPUs to the plan, or use --mincpus=32"},
    {TWO_NODES, WORLDS "4 --threads-per-core=2", "cores of 1 thread", "use 1"},

    {TWO_NODES, WORLDS "4 --gres=gpu:0", "0 GPUs", "leave the GPU flag out"},
    {TWO_NODES, WORLDS "4 --gres=gpu:a100:4 --gpus=v100:4", "a100 and v100", "keep one"},
    {TWO_NODES, WORLDS "4 --gpus=a100:2,v100:2", "several GPU types",
     "give them per node, as in --gres=gpu:TYPE:1,gpu:OTHER:3"},
    {TWO_NODES, WORLDS "4 --overcommit", "--overcommit", "leave it out"},
};

START_TEST(a_refusal_names_the_cause_and_the_fix)
{
    struct job job;

    ck_assert_msg(!job_try(&job, refusals[_i].conf, refusals[_i].flags), "%s is not refused",
                  refusals[_i].flags);
    expect_within(job.error.text, refusals[_i].cause);
    expect_within(job.error.text, "; ");
    ck_assert_str_eq(strstr(job.error.text, "; ") + 2, refusals[_i].fix);
}
END_TEST

/* A random request on a random partition, in the parts that a suggestion replaces. */
struct attempt {
    uint64_t seed;
    char conf[160];
    char worlds[64];
    char options[160];
    char shape[160];
};

static void maybe_add(struct attempt *attempt, struct rf_text *text, const char *key, uint32_t most)
{
    if (random_between(&attempt->seed, 0, 2) == 0)
        rf_text_add(text, " %s%u", key, random_between(&attempt->seed, 1, most));
}

static void draw_partition(struct attempt *attempt)
{
    struct rf_text conf = rf_text_in(attempt->conf, sizeof(attempt->conf));

    rf_text_add(&conf, "PartitionName=gpu CpusPerNode=48 GpusPerNode=4 Nodes=6");
    maybe_add(attempt, &conf, "GpusPerNode=", 8);
    maybe_add(attempt, &conf, "Nodes=", 12);
    maybe_add(attempt, &conf, "ThreadsPerCore=", 2);
    maybe_add(attempt, &conf, "MaxWorldSize=", 20);
    attempt->worlds[0] = attempt->options[0] = attempt->shape[0] = '\0';
}

static bool attempt_plans(const struct attempt *attempt, struct job *job)
{
    char flags[512];

    snprintf(flags, sizeof(flags), "%s %s %s", attempt->worlds, attempt->options, attempt->shape);
    return job_try(job, attempt->conf, flags);
}

static void expect_plan(const struct attempt *attempt, const struct job *refused)
{
    struct job job;

    EXPECT(attempt_plans(attempt, &job), "on %s, \"%s\" leads to %s %s %s and \"%s\"",
           attempt->conf, refused->error.text, attempt->worlds, attempt->options, attempt->shape,
           job.error.text);
}

/* Tries each number of "<lead>4 or 6" as `flag`, and returns how many there were. */
static uint32_t follow(const struct attempt *attempt, const struct job *refused, const char *lead,
                       const char *flag)
{
    struct rf_span rest = rf_span_of(strstr(refused->error.text, lead)), number;
    uint32_t count = 0;

    if (!rf_span_skip(&rest, lead))
        return 0;
    do {
        struct attempt changed = *attempt;
        struct rf_text options = {changed.options, sizeof(changed.options), strlen(changed.options),
                                  false};

        rf_span_next(&rest, " ", &number);
        rf_text_add(&options, " %s%.*s", flag, RF_SHOWN(number));
        expect_plan(&changed, refused);
        count++;
    } while (rf_span_skip(&rest, "or "));
    return count;
}

START_TEST(every_suggested_world_size_plans)
{
    struct attempt attempt = {.seed = 1};
    uint32_t followed = 0;
    struct job job;

    for (int round = 0; round < 3000; round++) {
        struct rf_text options = rf_text_in(attempt.options, sizeof(attempt.options));

        draw_partition(&attempt);
        rf_text_add(&options, WORLDS "%u", random_between(&attempt.seed, 1, 40));
        maybe_add(&attempt, &options, "--dp-tensor-parallel=", 5);
        maybe_add(&attempt, &options, "--dp-pipeline-parallel=", 3);
        if (random_between(&attempt.seed, 0, 1))
            rf_text_add(&options, " --dp-global-batch=240");
        if (!attempt_plans(&attempt, &job) &&
            !strstr(job.error.text, "with another --dp-global-batch"))
            followed += follow(&attempt, &job, "use a world of ", WORLDS);
    }
    ck_assert_uint_gt(followed, 1000);
}
END_TEST

START_TEST(every_suggested_batch_worker_and_cpu_count_plans)
{
    static const char *const worlds[] = {"1", "3", "4", "8", "4,4", "4,1", "3,2,1", "6,2"};
    static const struct {
        const char *flag;
        uint32_t most;
    } faults[] = {{"--dp-global-batch=", 500},
                  {"--dp-workers=", 40},
                  {"--cpus-per-task=", 80},
                  {"--cpus-per-gpu=", 40},
                  {"--mincpus=", 80}};
    struct attempt attempt = {.seed = 2};
    uint32_t followed[RF_COUNT_OF(faults)] = {0};
    struct job job;

    for (size_t round = 0; round < 3000; round++) {
        struct rf_text conf = rf_text_in(attempt.conf, sizeof(attempt.conf));
        struct rf_text options = rf_text_in(attempt.options, sizeof(attempt.options));
        size_t kind = round % RF_COUNT_OF(faults);

        rf_text_add(&conf, TWO_NODES "OnExcess=reject CpusPerNode=%u",
                    random_between(&attempt.seed, 16, 50));
        maybe_add(&attempt, &conf, "ThreadsPerCore=", 2);
        rf_text_add(&options, WORLDS "%s", RANDOM_OF(&attempt.seed, worlds));
        maybe_add(&attempt, &options, "--dp-rank-cpus=", 3);
        maybe_add(&attempt, &options, "--dp-micro-batch=", 9);
        rf_text_add(&options, " %s%u", faults[kind].flag,
                    random_between(&attempt.seed, 1, faults[kind].most));
        if (attempt_plans(&attempt, &job))
            continue;
        expect_within(job.error.text, faults[kind].flag);
        followed[kind] += follow(&attempt, &job, faults[kind].flag, faults[kind].flag);
    }
    for (size_t kind = 0; kind < RF_COUNT_OF(faults); kind++)
        ck_assert_uint_gt(followed[kind], 100);
}
END_TEST

START_TEST(every_suggested_set_of_flags_plans)
{
    static const char *const worlds[] = {"", WORLDS "4", WORLDS "8", WORLDS "4,4", WORLDS "3,1,2"};
    static const char *const flags[] = {
        "--nodes=", "--ntasks=",   "--ntasks-per-node=", "--ntasks-per-gpu=",
        "--gpus=",  "--gres=gpu:", "--gpus-per-task=",
    };
    struct attempt attempt = {.seed = 3};
    uint32_t followed = 0;
    struct job job;

    for (int round = 0; round < 4000; round++) {
        struct rf_text shape = rf_text_in(attempt.shape, sizeof(attempt.shape));
        struct rf_span rest, suggested;

        draw_partition(&attempt);
        snprintf(attempt.worlds, sizeof(attempt.worlds), "%s", RANDOM_OF(&attempt.seed, worlds));
        for (size_t i = 0; i < RF_COUNT_OF(flags); i++)
            maybe_add(&attempt, &shape, flags[i], 8);
        if (attempt_plans(&attempt, &job) || !strstr(job.error.text, "not fit --"))
            continue;
        follow(&attempt, &job, ", or " WORLDS, WORLDS);
        rest = rf_span_of(strstr(job.error.text, " use --"));
        ck_assert(rf_span_skip(&rest, " use ") && rf_span_next(&rest, ",", &suggested) &&
                  rf_span_copy(suggested, attempt.shape, sizeof(attempt.shape)));
        expect_plan(&attempt, &job);
        attempt.shape[0] = '\0';
        if (strstr(job.error.text, "leave that to the plan"))
            expect_plan(&attempt, &job);
        followed++;
    }
    ck_assert_uint_gt(followed, 1000);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, a_refusal_names_the_cause_and_the_fix, refusals);
    tcase_add_test(tests, every_suggested_world_size_plans);
    tcase_add_test(tests, every_suggested_batch_worker_and_cpu_count_plans);
    tcase_add_test(tests, every_suggested_set_of_flags_plans);
}
