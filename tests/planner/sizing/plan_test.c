/* What holds for every plan, whatever the site and the request. */
#include <stdlib.h>

#include "planner/ranks/encoding.h"
#include "planner/ranks/steps.h"
#include "planner/sizing/describe.h"
#include "tests/planner/support/job.h"
#include "tests/planner/support/promises.h"

struct sample {
    uint64_t seed;
    char conf[1024];
    char flags[512];
    struct rf_partition partition;
    struct job job;
};

#define HOLDS(sample, condition) \
    EXPECT(condition, "%s fails for %s on %s", #condition, (sample)->flags, (sample)->conf)

struct choice {
    const char *key;
    uint32_t least, most;
    uint32_t one_in; /* how rarely it is given */
};

static const struct choice keys[] = {
    {"Nodes=", 1, 8, 1},          {"CpusPerNode=", 8, 96, 1},    {"GpusPerNode=", 1, 8, 1},
    {"ThreadsPerCore=", 2, 4, 2}, {"MaxCpusPerGpu=", 4, 16, 3},  {"OverheadCpus=", 0, 5, 3},
    {"RankCpus=", 0, 2, 5},       {"DefaultWorkers=", 0, 20, 5}, {"MaxMemPerCpu=", 500, 4000, 5},
};

static const struct choice flags[] = {
    {"--dp-workers=", 0, 16, 1},
    {"--dp-rank-cpus=", 0, 4, 4},
    {"--dp-tensor-parallel=", 2, 4, 6},
    {"--dp-pipeline-parallel=", 2, 4, 8},
    {"--nodes=", 1, 4, 6},
    {"--ntasks=", 1, 8, 12},
    {"--ntasks-per-node=", 1, 4, 8},
    {"--gres=gpu:", 1, 8, 6},
    {"--gpus=", 1, 16, 12},
    {"--gpus-per-task=", 1, 2, 12},
    {"--cpus-per-task=", 1, 16, 6},
    {"--cpus-per-gpu=", 1, 12, 8},
    {"--threads-per-core=", 1, 2, 8},
    {"--mem=", 1, 90000, 4},
};

static void draw_choices(uint64_t *seed, const struct choice *choices, size_t count,
                         struct rf_text *text)
{
    for (size_t i = 0; i < count; i++)
        if (random_between(seed, 1, choices[i].one_in) == 1)
            rf_text_add(text, " %s%u", choices[i].key,
                        random_between(seed, choices[i].least, choices[i].most));
}

static void draw_line(uint64_t *seed, const char *start, struct rf_text *conf)
{
    static const char *const policies[] = {"OnExcess=share", "OnExcess=reduce", "OnExcess=reject",
                                           "CpuUnit=core"};

    rf_text_add(conf, "PartitionName=%s %s", start, RANDOM_OF(seed, policies));
    draw_choices(seed, keys, RF_COUNT_OF(keys), conf);
    rf_text_add(conf, "\n");
}

static void draw_request(uint64_t *seed, struct rf_text *text)
{
    static const uint32_t sizes[] = {1, 1, 2, 2, 3, 4, 4, 6, 8, 8, 12, 16};

    rf_text_add(text, WORLDS "%u", RANDOM_OF(seed, sizes));
    while (random_between(seed, 0, 1) && text->length < 40)
        rf_text_add(text, ",%u", RANDOM_OF(seed, sizes));
    draw_choices(seed, flags, RF_COUNT_OF(flags), text);
    if (random_between(seed, 1, 10) == 1)
        rf_text_add(text, " --exclusive");
}

static void draw(struct sample *sample)
{
    struct rf_text conf = rf_text_in(sample->conf, sizeof(sample->conf));
    struct rf_text text = rf_text_in(sample->flags, sizeof(sample->flags));
    struct rf_site *site;

    draw_line(&sample->seed, "gpu", &conf);
    site = site_of(sample->conf);
    sample->partition = site->partitions[0];
    rf_site_destroy(site);
    draw_request(&sample->seed, &text);
}

static void expect_the_promises_to_hold(const struct sample *sample, const struct rf_site *site)
{
    const struct job *job = &sample->job;
    const char *broken = broken_promise(site, &job->request, &job->job_flags, &job->proposal);

    EXPECT(!broken, "\"%s\" fails for %s on %s", broken, sample->flags, sample->conf);
}

/* What can be said only when it is known which line the job lands on. */
static void expect_the_line_to_be_followed(const struct sample *sample)
{
    const struct rf_plan *plan = &sample->job.proposal.plan;
    uint64_t tasks = (uint64_t)plan->layout.grid.nodes * plan->layout.tasks_per_node;

    if (plan->keeps_tasks)
        return;
    HOLDS(sample, plan->cpus.total == tasks * plan->cpus_per_task *
                                          sample->partition.threads_per_core / plan->cpus_per_core);
    HOLDS(sample, !plan->cpus.shortfall || sample->partition.on_excess == RF_EXCESS_SHARE);
}

/* The compute node knows the plan by its encoding alone, and cuts the steps from that. */
static void expect_the_steps_to_fit(const struct sample *sample)
{
    char buffer[RF_ENCODED_PLAN_SIZE];
    struct rf_text text = rf_text_in(buffer, sizeof(buffer));
    struct rf_node_resources nodes[8], used[8] = {0};
    struct rf_placed_world *placement = NULL;
    struct rf_resources resources;
    struct rf_message error;
    struct rf_step steps[32];
    struct rf_plan plan;

    rf_plan_encode(&sample->job.proposal.plan, &text);
    HOLDS(sample, rf_plan_decode(buffer, &plan) && rf_plan_place(&plan, &placement) == RF_FITS);
    resources = (struct rf_resources){plan.layout.grid.nodes, nodes, plan.cpus_per_core,
                                      plan.cpus.overhead / plan.layout.grid.nodes};
    for (size_t i = 0; i < RF_COUNT_OF(nodes); i++)
        nodes[i] = (struct rf_node_resources){plan.cpus_per_task * plan.layout.tasks_per_node, 999};
    HOLDS(sample, rf_steps_cut(&plan.request, placement, &resources, steps, &error));
    for (uint32_t i = 0; i < plan.request.world_count; i++) {
        const struct rf_placed_world *world = &placement[i];

        HOLDS(sample, world->node_count == sample->job.proposal.world_nodes[i]);
        HOLDS(sample, !plan.cpus.overhead || steps[i].cpus_per_task >= steps[i].needed_per_task);
        for (uint32_t piece = 0; piece < world->node_count; piece++) {
            struct rf_node_resources *node = &used[world->nodes[piece]];

            node->cpus += steps[i].cpus_per_task * world->ranks_per_node;
            HOLDS(sample, node->cpus <= nodes[0].cpus);
        }
    }
    free(placement);
}

static void expect_the_plain_flags_to_give_the_same_job(const struct sample *sample)
{
    const struct rf_plan *plan = &sample->job.proposal.plan, *again;
    const struct rf_training *training = &plan->request.training;
    char buffer[1024];
    struct rf_text text = rf_text_in(buffer, sizeof(buffer));
    struct job job;

    rf_describe_flags(&sample->job.proposal, &sample->job.job_flags, &text);
    rf_text_add(&text,
                " --dp-workers=%u --dp-rank-cpus=%u --dp-tensor-parallel=%u "
                "--dp-pipeline-parallel=%u " WORLDS,
                training->workers, training->rank_cpus, training->tensor_parallel,
                training->pipeline_parallel);
    rf_request_write_worlds(&plan->request, ',', &text);
    again = job_plan(&job, sample->conf, buffer);
    HOLDS(sample, again->layout.grid.nodes == plan->layout.grid.nodes);
    HOLDS(sample, again->cpus.total == plan->cpus.total);
}

START_TEST(every_plan_is_sound)
{
    struct sample sample = {.seed = 7 + (uint64_t)_i};
    uint32_t planned = 0;

    for (int round = 0; round < 5000; round++) {
        struct rf_site *site;

        draw(&sample);
        if (!job_try(&sample.job, sample.conf, sample.flags)) {
            expect_within(sample.job.error.text, "; ");
            continue;
        }
        site = site_of(sample.conf);
        expect_the_promises_to_hold(&sample, site);
        rf_site_destroy(site);
        expect_the_line_to_be_followed(&sample);
        expect_the_steps_to_fit(&sample);
        expect_the_plain_flags_to_give_the_same_job(&sample);
        planned++;
    }
    ck_assert_uint_gt(planned, 750);
}
END_TEST

START_TEST(a_plan_suits_every_partition_that_it_names)
{
    static const char *const lines[] = {"a", "b", "c GpuType=old", "c GpuType=new"};
    static const char *const lists[] = {"a,b", "c", "b,c,a", "c,none,a"};
    struct sample sample = {.seed = 11};
    uint32_t with_several = 0;

    for (int round = 0; round < 5000; round++) {
        struct rf_text conf = rf_text_in(sample.conf, sizeof(sample.conf));
        struct rf_text text = rf_text_in(sample.flags, sizeof(sample.flags));
        struct job *job = &sample.job;
        struct rf_site *site;

        for (size_t i = 0; i < RF_COUNT_OF(lines); i++)
            draw_line(&sample.seed, lines[i], &conf);
        draw_request(&sample.seed, &text);
        rf_text_add(&text, " --partition=%s", RANDOM_OF(&sample.seed, lists));
        site = site_of(sample.conf);
        job_read(job, sample.flags);
        if (plan_on_site(site, &job->request, &job->job_flags, &job->proposal, &job->error)) {
            expect_the_promises_to_hold(&sample, site);
            with_several += strchr(job->proposal.partitions, ',') != NULL;
        }
        rf_site_destroy(site);
    }
    ck_assert_uint_gt(with_several, 250);
}
END_TEST

START_TEST(raising_cpus_keeps_the_promises)
{
    struct sample sample = {.seed = 13};
    uint32_t raised = 0;

    for (int round = 0; round < 20000; round++) {
        struct job *job = &sample.job;
        struct rf_site *site;

        draw(&sample);
        site = site_of(sample.conf);
        job_read(job, sample.flags);
        job->request.world_count = 0;
        if (plan_on_site(site, &job->request, &job->job_flags, &job->proposal, &job->error)) {
            expect_the_promises_to_hold(&sample, site);
            raised += job->proposal.plan.cpus_before != 0;
        }
        rf_site_destroy(site);
    }
    ck_assert_uint_gt(raised, 1000);
}
END_TEST

/* slurmctld hands over whatever a client has sent. */
START_TEST(numbers_of_any_size_give_a_sound_plan_or_a_refusal)
{
    static const uint32_t numbers[] = {1, 2, 64, 65535, 65536, 1U << 31, UINT32_MAX};
    static const char *const worlds[] = {WORLDS "65536", WORLDS "64,64", WORLDS "1", ""};
    struct rf_site *site = site_of("PartitionName=gpu CpusPerNode=16384 GpusPerNode=64 "
                                   "ThreadsPerCore=16 CpuUnit=core MaxMemPerCpu=1");
    struct sample sample = {.seed = 9, .partition = site->partitions[0]};
    struct rf_job_flags *job_flags = &sample.job.job_flags;
    uint32_t *const fields[] = {
        &job_flags->min_nodes,
        &job_flags->max_nodes,
        &job_flags->tasks,
        &job_flags->tasks_per_node,
        &job_flags->tasks_per_gpu,
        &job_flags->gpus.count,
        &job_flags->cpus_per_task,
        &job_flags->gpus_per_node.count,
        &job_flags->gpus_per_task.count,
        &job_flags->cpus_per_gpu,
        &job_flags->cpus_per_node,
        &job_flags->threads_per_core,
        &job_flags->memory_per_cpu,
        &job_flags->memory_per_node,
        &job_flags->memory_per_gpu,
    };
    uint32_t planned = 0;

    for (int round = 0; round < 1000; round++) {
        job_read(&sample.job, RANDOM_OF(&sample.seed, worlds));
        sample.job.request.training.workers = round % 2 ? RF_MAX_WORKERS : RF_UNSET;
        sample.job.request.training.rank_cpus = round % 3 ? 0 : RF_MAX_RANK_CPUS;
        for (uint32_t count = random_between(&sample.seed, 1, 3); count > 0; count--) {
            uint32_t *field = RANDOM_OF(&sample.seed, fields);

            *field = RANDOM_OF(&sample.seed, numbers);
        }
        if (plan_on_site(site, &sample.job.request, job_flags, &sample.job.proposal,
                         &sample.job.error)) {
            expect_the_promises_to_hold(&sample, site);
            expect_the_line_to_be_followed(&sample);
            planned++;
        } else {
            expect_within(sample.job.error.text, "; ");
        }
    }
    ck_assert_uint_gt(planned, 100);
    rf_site_destroy(site);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_plan_is_sound, 0, 2);
    tcase_add_test(tests, a_plan_suits_every_partition_that_it_names);
    tcase_add_test(tests, raising_cpus_keeps_the_promises);
    tcase_add_test(tests, numbers_of_any_size_give_a_sound_plan_or_a_refusal);
}
