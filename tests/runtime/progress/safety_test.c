/* The records never fail, signal or hold up the training, whatever it or the disk does. */
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "reader.h"
#include "tests/planner/support/suite.h"

enum {
    NOBODY = 65534
};

static const char *folder;

static void begin(void)
{
    folder = records_begin();
}

static void take_step(uint64_t epoch)
{
    errno = EDOM;
    rankfit_progress_wait(epoch);
    rankfit_progress_batch(2);
    CHECK(errno == EDOM);
}

static void train(uint64_t epoch)
{
    take_step(epoch);
    rankfit_progress_end_epoch();
    CHECK(errno == EDOM);
}

static int status_of(pid_t child)
{
    int status = -1;

    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    return status;
}

/* Check's own files are under this limit too, so its assertions must wait until it is lifted. */
static void limit_files_to(rlim_t bytes)
{
    struct rlimit limit;

    CHECK(getrlimit(RLIMIT_FSIZE, &limit) == 0);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
}

static struct stat status_of_file(void)
{
    struct stat status;

    CHECK(stat(records_path(), &status) == 0);
    return status;
}

static const char *const unusable[] = {NULL, "", "/no/such/folder", "/dev/null", "/proc"};

START_TEST(without_a_usable_folder_nothing_happens)
{
    CHECK(chdir(folder) == 0);
    unsetenv("RANKFIT_RECORDS");
    if (unusable[_i])
        setenv("RANKFIT_RECORDS", unusable[_i], 1);
    train(0);
    train(1);
    CHECK(records_file_count() == 0);
}
END_TEST

START_TEST(an_epoch_that_cannot_be_written_goes_into_the_next)
{
    uid_t user = geteuid();

    CHECK(chmod(folder, 0555) == 0 && (user != 0 || seteuid(NOBODY) == 0));
    train(0);
    CHECK(seteuid(user) == 0 && chmod(folder, 0700) == 0 && records_file_count() == 0);
    train(1);
    CHECK(read_epoch(0).samples == 4 && read_field(2, "interval", "epochs") == 2);
}
END_TEST

START_TEST(a_limit_on_file_size_raises_no_signal_and_a_long_epoch_waits_for_room)
{
    double compute;

    train(0);
    limit_files_to(status_of_file().st_size + 10);
    train(1);
    take_step(2);
    compute = nap(2.01);
    take_step(2);
    CHECK(read_epoch(1).intervals == 0);
    limit_files_to(RLIM_INFINITY);
    rankfit_progress_end_epoch();
    CHECK(read_epoch(1).steps == 3 && read_field(3, "interval", "epochs") == 2);
    AT_LEAST(read_epoch(1).compute, compute);
}
END_TEST

START_TEST(a_file_that_is_taken_away_is_not_followed)
{
    char path[PATH_MAX], target[PATH_MAX];

    train(0);
    snprintf(path, sizeof(path), "%s", records_path());
    snprintf(target, sizeof(target), "%s/target", folder);
    CHECK(rename(path, target) == 0);
    train(1);
    CHECK(mkfifo(path, 0600) == 0);
    train(1);
    CHECK(unlink(path) == 0 && symlink(target, path) == 0);
    train(1);
    CHECK(read_epoch(1).intervals == 0);
}
END_TEST

START_TEST(a_namesakes_file_is_kept)
{
    char host[HOST_NAME_MAX + 1] = "", path[PATH_MAX];
    struct stat status;

    gethostname(host, sizeof(host) - 1);
    snprintf(path, sizeof(path), "%s/progress-%s-%d.jsonl", folder, host, (int)getpid());
    CHECK(mknod(path, S_IFREG | 0600, 0) == 0);
    train(0);
    CHECK(records_file_count() == 2 && stat(path, &status) == 0 && status.st_size == 0);
    CHECK(unlink(path) == 0 && read_epoch(0).steps == 1);
}
END_TEST

START_TEST(the_programs_folder_umask_and_descriptors_do_not_matter)
{
    int free_descriptor = dup(0);

    close(free_descriptor);
    CHECK(chdir(folder) == 0 && setenv("RANKFIT_RECORDS", ".", 1) == 0);
    umask(0777);
    train(0);
    CHECK(chdir("/") == 0);
    train(1);
    CHECK(read_epoch(1).steps == 1 && (status_of_file().st_mode & ALLPERMS) == 0640);
    CHECK(dup(0) == free_descriptor);
}
END_TEST

START_TEST(exit_writes_the_epoch_under_way)
{
    pid_t child = fork();

    if (child == 0) {
        take_step(4);
        nap(0.02);
        exit(3);
    }
    CHECK(status_of(child) == W_EXITCODE(3, 0));
    CHECK(read_epoch(4).steps == 1 && read_epoch(4).compute >= 0.02);
    CHECK(read_field(0, "progress", "pid") == child);
}
END_TEST

static atomic_bool stopping;

static void *keep_training(void *unused)
{
    while (!stopping)
        take_step(0);
    return unused;
}

/* Most of these forks find the lock held. */
START_TEST(a_child_forked_in_training_records_nothing_and_never_hangs)
{
    pthread_t thread;

    take_step(0);
    CHECK(pthread_create(&thread, NULL, keep_training, NULL) == 0);
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();

        if (child == 0) {
            train(1);
            _exit(0);
        }
        CHECK(status_of(child) == 0);
    }
    stopping = true;
    pthread_join(thread, NULL);
    CHECK(records_file_count() == 1 && read_epoch(1).intervals == 0);
}
END_TEST

START_TEST(a_childs_exit_does_not_write_its_parents_epoch)
{
    pid_t child;

    take_step(0);
    child = fork();
    if (child == 0)
        exit(0);
    CHECK(status_of(child) == 0);
    rankfit_progress_end_epoch();
    CHECK(records_file_count() == 1 && read_epoch(0).steps == 1);
}
END_TEST

static void *write_epochs(void *unused)
{
    for (;;) {
        train(0);
        pthread_testcancel();
    }
    return unused;
}

START_TEST(a_cancelled_thread_leaves_the_account_usable)
{
    pthread_t thread;
    double before;

    train(0);
    CHECK(pthread_create(&thread, NULL, write_epochs, NULL) == 0);
    nap(0.01);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
    before = read_epoch(0).steps;
    train(0);
    CHECK(read_epoch(0).steps == before + 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, begin, records_remove);
    ADD_TABLE(tests, without_a_usable_folder_nothing_happens, unusable);
    tcase_add_test(tests, an_epoch_that_cannot_be_written_goes_into_the_next);
    tcase_add_test(tests, a_limit_on_file_size_raises_no_signal_and_a_long_epoch_waits_for_room);
    tcase_add_test(tests, a_file_that_is_taken_away_is_not_followed);
    tcase_add_test(tests, a_namesakes_file_is_kept);
    tcase_add_test(tests, the_programs_folder_umask_and_descriptors_do_not_matter);
    tcase_add_test(tests, exit_writes_the_epoch_under_way);
    tcase_add_test(tests, a_child_forked_in_training_records_nothing_and_never_hangs);
    tcase_add_test(tests, a_childs_exit_does_not_write_its_parents_epoch);
    tcase_add_test(tests, a_cancelled_thread_leaves_the_account_usable);
}
