#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "tests/planner/support/suite.h"

#define SHELL(line)            \
    (char *[])                 \
    {                          \
        "sh", "-c", line, NULL \
    }

/* A death signal makes the difference between a spawned child and a forked one. */
static const int death_signals[] = {0, SIGKILL};

static void expect(struct rf_child child, bool with_errors, const char *output, int exit_status)
{
    int status;
    char *text = rf_capture_finish(rf_capture_start(child, with_errors), &status);

    ck_assert_str_eq(text, output);
    ck_assert_int_eq(status, W_EXITCODE(exit_status, 0));
    free(text);
}

START_TEST(a_child_gets_what_its_description_says)
{
    expect((struct rf_child){SHELL("echo $A ${HOME-none} $PWD; cat; echo e >&2; exit 3"),
                             .environment = (char *[]){"A=1", NULL}, .directory = "/usr",
                             .no_input = true, .death_signal = death_signals[_i]},
           true, "1 none /usr\ne\n", 3);
    expect((struct rf_child){SHELL("set -- $(cat /proc/$$/stat); echo $(($1 == $6))"),
                             .own_session = true, .death_signal = death_signals[_i]},
           false, "1\n", 0);
}
END_TEST

START_TEST(our_blocked_signals_are_not_the_child_s)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    expect((struct rf_child){(char *[]){"grep", "SigBlk", "/proc/self/status", NULL},
                             .death_signal = death_signals[_i]},
           false, "SigBlk:\t0000000000000000\n", 0);
}
END_TEST

START_TEST(a_missing_program_is_the_caller_s_error)
{
    struct rf_child child = {(char *[]){"no-such-program", NULL},
                             .death_signal = death_signals[_i]};
    int status;

    ck_assert_ptr_null(rf_capture_finish(rf_capture_start(child, false), &status));
    ck_assert_int_eq(errno, ENOENT);
    ck_assert_int_eq(wait(NULL), -1);
}
END_TEST

START_TEST(a_child_that_takes_too_long_is_killed)
{
    struct rf_capture slow =
        rf_capture_start((struct rf_child){.command = SHELL("exec sleep 600")}, false);
    int status;

    slow.most_seconds = 0.01;
    ck_assert_ptr_null(rf_capture_finish(slow, &status));
    ck_assert_int_eq(errno, ETIMEDOUT);
    ck_assert_int_eq(rf_child_wait(slow.pid), SIGKILL);
}
END_TEST

static int start_sleeper(void *unused)
{
    (void)unused;
    return rf_child_start(&(struct rf_child){SHELL("exec sleep 600"), .death_signal = SIGUSR2}) < 0;
}

START_TEST(a_child_gets_its_death_signal)
{
    int status;

    prctl(PR_SET_CHILD_SUBREAPER, 1);
    ck_assert_int_eq(rf_child_wait(rf_child_start(&(struct rf_child){.function = start_sleeper})),
                     0);
    ck_assert_int_gt(wait(&status), 0);
    ck_assert_int_eq(status, SIGUSR2);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE(tests, a_child_gets_what_its_description_says, death_signals);
    ADD_TABLE(tests, our_blocked_signals_are_not_the_child_s, death_signals);
    ADD_TABLE(tests, a_missing_program_is_the_caller_s_error, death_signals);
    tcase_add_test(tests, a_child_that_takes_too_long_is_killed);
    tcase_add_test(tests, a_child_gets_its_death_signal);
}
