/* On folders that are laid out like the kernel's. tests/cgroups/monitor.bats has real cgroups, but
 * only of version 2. */
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "lib/base/files.h"
#include "lib/node/cgroup.h"
#include "tests/planner/support/suite.h"

#define SCOPE "/system.slice/slurmstepd.scope"
#define V1_JOB "/slurm/uid_5/job_7"

static const struct {
    const char *listing;
    uint32_t job_id;
    const char *job, *step, *task;
} places[] = {
    {"0::" SCOPE "/job_7/step_0/user/task_3\n", 7, SCOPE "/job_7", SCOPE "/job_7/step_0/user",
     SCOPE "/job_7/step_0/user/task_3"},
    {"0::" SCOPE "/s8FXJ2Q0/step_batch/user/task_special\n", 7, SCOPE "/s8FXJ2Q0",
     SCOPE "/s8FXJ2Q0/step_batch/user", ""},
    {"5:cpuset:/other\n4:memory:" V1_JOB "/step_1/task_0\n0::/system.slice/slurmd.service\n", 7,
     "/memory" V1_JOB, "/memory" V1_JOB "/step_1", "/memory" V1_JOB "/step_1/task_0"},
    /* These are not the job's. */
    {"0::" SCOPE "/job_77/step_0/user/task_0\n", 7, "", "", ""},
    {"0::" SCOPE "/s8FXJ2Q0/step_0/user/task_0\n", 0, "", "", ""},
    {"0::/system.slice/slurmd.service\n", 7, "", "", ""},
    {"4:memory:/pipeline/step_3\n0::/\n", 7, "", "", ""},
    {"0::/step_0\n", 7, "", "", ""},
    {"", 7, "", "", ""},
};

START_TEST(only_a_cgroup_of_the_job_is_found)
{
    struct rf_cgroup cgroup;

    rf_cgroup_find(&cgroup, places[_i].listing, "", places[_i].job_id);
    ck_assert_str_eq(cgroup.job.text, places[_i].job);
    ck_assert_str_eq(cgroup.step.text, places[_i].step);
    ck_assert_str_eq(cgroup.task.text, places[_i].task);
    ck_assert(cgroup.job.text[0] || isnan(rf_cgroup_memory(&cgroup, cgroup.job.text).needed));
}
END_TEST

static void put(const char *folder, const char *name, const char *text)
{
    FILE *file;

    mkdir(folder, 0700);
    file = fopen(rf_path_of("%s/%s", folder, name).text, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

START_TEST(version_1_leaves_out_the_cache_and_adds_up_the_kills)
{
    char job[] = "/tmp/rankfit-test-XXXXXX";
    const struct rf_cgroup cgroup = {.is_v1 = true};
    struct rf_path step = rf_path_of("%s/step_0", mkdtemp(job));
    struct rf_cgroup_memory memory;

    put(job, "memory.usage_in_bytes", "1000\n");
    put(job, "memory.max_usage_in_bytes", "1500\n");
    put(job, "memory.limit_in_bytes", "2000\n");
    put(job, "memory.stat",
        "active_file 1\ntotal_cache 700\ntotal_shmem 400\ntotal_inactive_file "
        "200\ntotal_active_file 100\n");
    put(job, "memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 0\n");
    put(step.text, "memory.limit_in_bytes", "9223372036854771712\n");
    put(step.text, "memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 1\n");
    put(rf_path_of("%s/task_0", step.text).text, "memory.oom_control", "oom_kill 2\n");
    memory = rf_cgroup_memory(&cgroup, job);
    ck_assert(memory.needed == 700 && memory.cache == 300 && memory.peak == 1500);
    ck_assert(rf_cgroup_memory_limit(&cgroup, job) == 2000);
    ck_assert(isnan(rf_cgroup_memory_limit(&cgroup, step.text)));
    ck_assert(rf_cgroup_oom_kills(&cgroup, job) == 3 &&
              rf_cgroup_oom_kills(&cgroup, step.text) == 3);
    rf_tree_remove(job);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, only_a_cgroup_of_the_job_is_found, places);
    tcase_add_test(tests, version_1_leaves_out_the_cache_and_adds_up_the_kills);
}
