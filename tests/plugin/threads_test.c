/* From Slurm 23.02, slurmctld calls job_submit in several threads at once. `tests/run threads` runs
 * this under ThreadSanitizer. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "planner/ranks/encoding.h"
#include "planner/sizing/describe.h"
#include "plugin/job_submit/cluster_copy.h"
#include "plugin/job_submit/job_submit_rankfit.h"
#include "tests/planner/support/job.h"

enum {
    THREADS = 8,
    ROUNDS = 50
};

#define SITE TWO_NODES "Default=YES\nPartitionName=big Nodes=9 CpusPerNode=64 GpusPerNode=8\n"
#define OPTION RF_OPTION_VARIABLE_PREFIX "dp_world_sizes="

static const struct {
    const char *worlds;
    const char *partitions;
} requests[] = {
    {"8", "gpu"}, {"4,2,1", "gpu"}, {"12,6,6,5,3", "big"}, {"16", "gpu,big"}, {"4,x", "gpu"},
};

typedef void answer_function(size_t request, struct rf_text *answer);

/* slurmctld has this, and changes it when an admin changes a partition. */
time_t last_part_update = 1;

static struct rf_site *site;
static struct rf_cluster *cluster;
static atomic_int loads;
static char expected[RF_COUNT_OF(requests)][2048];
static atomic_int differences;
static atomic_bool finished;

/* This takes the place of the calls to slurmctld, which nodes.bats tests. */
struct rf_cluster *__wrap_rf_cluster_load(void);
struct rf_cluster *__wrap_rf_cluster_load(void)
{
    loads++;
    return rf_cluster_of_site(site);
}

/* With no lock around it. */
static void ask_planner(size_t index, struct rf_text *answer)
{
    struct rf_job_flags job_flags = {.partitions = requests[index].partitions};
    struct rf_proposal proposal;
    struct rf_request request;
    struct rf_message error;

    rf_request_init(&request);
    if (rf_request_set(&request, RF_OPTION_WORLD_SIZES, requests[index].worlds, &error) &&
        rf_plan_job(site, cluster, &request, &job_flags, &proposal, &error)) {
        rf_describe_proposal(&proposal, &job_flags, answer);
        rf_plan_encode(&proposal.plan, answer);
    } else {
        rf_text_add(answer, "%s", error.text);
    }
}

static void ask_plugin(size_t index, struct rf_text *answer)
{
    char *message = NULL;
    job_desc_msg_t job;

    slurm_init_job_desc_msg(&job);
    job.het_job_offset = NO_VAL;
    job.script = "#!/bin/sh\n";
    job.partition = slurm_xstrdup(requests[index].partitions);
    slurm_xrecalloc((void **)&job.spank_job_env, 2, sizeof(char *), true, false, __FILE__, __LINE__,
                    __func__);
    job.spank_job_env[0] = slurm_xstrdup_printf(OPTION "%s", requests[index].worlds);
    job.spank_job_env_size = 1;
    job_submit(&job, 1000, &message);
    rf_text_add(answer, "%s %s", message, job.admin_comment ? job.admin_comment : "");
    slurm_xfree((void **)&job.admin_comment);
    slurm_xfree((void **)&job.tres_per_node);
    slurm_xfree((void **)&job.partition);
    slurm_xfree((void **)&message);
    if (job.spank_job_env)
        slurm_xfree((void **)&job.spank_job_env[0]);
    slurm_xfree((void **)&job.spank_job_env);
}

static void *ask_again(void *function)
{
    for (size_t i = 0; i < ROUNDS * RF_COUNT_OF(requests); i++) {
        char buffer[sizeof(expected[0])];
        struct rf_text answer = rf_text_in(buffer, sizeof(buffer));

        (**(answer_function **)function)(i % RF_COUNT_OF(requests), &answer);
        if (strcmp(buffer, expected[i % RF_COUNT_OF(requests)]) != 0)
            differences++;
    }
    return NULL;
}

static void expect_threads_to_agree(answer_function *ask)
{
    pthread_t threads[THREADS];

    for (size_t i = 0; i < RF_COUNT_OF(requests); i++) {
        struct rf_text answer = rf_text_in(expected[i], sizeof(expected[i]));

        ask(i, &answer);
    }
    expect_within(expected[0], "rankfit:1;worlds=8;");
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, ask_again, &ask), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    ck_assert_int_eq(differences, 0);
}

START_TEST(the_planner_needs_no_lock)
{
    site = site_of(SITE);
    cluster = rf_cluster_of_site(site);
    expect_threads_to_agree(ask_planner);
    rf_cluster_destroy(cluster);
    rf_site_destroy(site);
}
END_TEST

static void replace_site_file(void)
{
    FILE *file = fopen("new.conf", "w");

    EXPECT(file && fputs(SITE, file) >= 0 && fclose(file) == 0 &&
               rename("new.conf", "rankfit.conf") == 0,
           "cannot write rankfit.conf");
}

static void *keep_replacing(void *unused)
{
    while (!finished) {
        replace_site_file();
        __atomic_add_fetch(&last_part_update, 1, __ATOMIC_RELAXED);
        usleep(5000);
    }
    return unused;
}

static bool has_copy(void)
{
    bool has = rf_cluster_copy_hold().cluster != NULL;

    rf_cluster_copy_release();
    return has;
}

START_TEST(the_plugin_takes_threads_while_the_site_file_and_the_cluster_change)
{
    char folder[] = P_tmpdir "/rankfit-test-XXXXXX";
    pthread_t admin;

    ck_assert(mkdtemp(folder) && chdir(folder) == 0 && setenv("SLURM_CONF", "slurm.conf", 1) == 0);
    replace_site_file();
    site = site_of(SITE);
    init();
    while (!has_copy())
        usleep(10000);
    ck_assert_int_eq(pthread_create(&admin, NULL, keep_replacing, NULL), 0);
    while (loads < 4) {
        expect_threads_to_agree(ask_plugin);
        /* Slurm 22.05 does this when JobSubmitPlugins has changed. */
        fini();
        init();
        while (!has_copy())
            usleep(10000);
    }
    finished = true;
    pthread_join(admin, NULL);
    fini();
    ck_assert(remove("rankfit.conf") == 0 && chdir("/") == 0 && rmdir(folder) == 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_planner_needs_no_lock);
    tcase_add_test(tests, the_plugin_takes_threads_while_the_site_file_and_the_cluster_change);
}
