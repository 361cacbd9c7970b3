#include <errno.h>
#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/base/clock.h"
#include "lib/base/event_loop.h"
#include "tests/planner/support/suite.h"

static struct rf_loop open_loop(void)
{
    struct rf_message error;
    struct rf_loop loop;

    ck_assert(rf_loop_open(&loop, rf_stop_signals(), &error));
    return loop;
}

static void read_and_close(void *descriptor)
{
    close(*(int *)descriptor);
    *(int *)descriptor = -1;
}

START_TEST(output_comes_before_a_signal_and_a_signal_before_a_child)
{
    struct rf_loop loop = open_loop();
    pid_t child = rf_child_start(&(struct rf_child){.command = (char *[]){"true", NULL}});
    siginfo_t end;
    int ends[2];

    ck_assert_int_eq(waitid(P_PID, (id_t)child, &end, WEXITED | WNOWAIT), 0);
    ck_assert(pipe(ends) == 0 && write(ends[1], "x", 1) == 1);
    rf_loop_add_reader(&loop, (struct rf_reader){&ends[0], read_and_close, &ends[0]});
    raise(SIGUSR1);
    ck_assert_int_eq(rf_loop_next(&loop, INFINITY).signal_number, SIGUSR1);
    ck_assert_int_eq(ends[0], -1);
    ck_assert_int_eq(rf_loop_next(&loop, INFINITY).child, child);
    /* A child that nobody reaps does not come again. */
    ck_assert_int_eq(rf_loop_next(&loop, 0).child, 0);
    ck_assert(write(ends[1], "x", 1) == -1 && errno == EPIPE);
    rf_loop_close(&loop);
}
END_TEST

START_TEST(a_wait_lasts_to_its_deadline_although_a_child_was_reaped)
{
    struct rf_loop loop = open_loop();
    struct rf_event event;
    double deadline;

    rf_child_wait(rf_child_start(&(struct rf_child){.command = (char *[]){"true", NULL}}));
    deadline = rf_steady_seconds() + 0.05;
    event = rf_loop_next(&loop, deadline);
    ck_assert(!event.signal_number && !event.child);
    ck_assert(rf_steady_seconds() >= deadline - 1e-6);
    rf_loop_close(&loop);
}
END_TEST

START_TEST(under_nohup_a_hangup_stops_nothing)
{
    sigset_t signals;

    signal(SIGHUP, _i ? SIG_IGN : SIG_DFL);
    signals = rf_stop_signals();
    ck_assert_int_eq(sigismember(&signals, SIGHUP), !_i);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, output_comes_before_a_signal_and_a_signal_before_a_child);
    tcase_add_test(tests, a_wait_lasts_to_its_deadline_although_a_child_was_reaped);
    tcase_add_loop_test(tests, under_nohup_a_hangup_stops_nothing, 0, 2);
}
