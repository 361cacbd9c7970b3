#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/node/rendezvous.h"
#include "tests/planner/support/suite.h"

enum {
    WINDOW = 16
};

/* -1 if the port is taken. */
static int listen_on(uint32_t port)
{
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}, {0}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    ck_assert_int_ge(listener, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof(address)) == 0 && !listen(listener, 1))
        return listener;
    close(listener);
    return -1;
}

/* 0 on failure. */
static uint32_t reserve(uint32_t first, uint32_t last, uint32_t job_id, uint32_t step)
{
    struct rf_message error;
    struct rf_launch launch;

    return rf_rendezvous_reserve((struct rf_port_range){first, last}, job_id, step, &launch, &error)
               ? launch.port
               : 0;
}

/* The first of WINDOW free ports. The pair before them keeps other runs of this test away. */
static uint32_t free_window(void)
{
    for (uint32_t guard = 11000; guard < 19000; guard += WINDOW + 2) {
        bool is_free = reserve(guard, guard + 1, 0, 0);

        for (uint32_t i = 0; is_free && i < WINDOW; i++)
            is_free = close(listen_on(guard + 2 + i)) == 0;
        if (is_free)
            return guard + 2;
    }
    ck_abort_msg("the machine has no %d free ports in a row", WINDOW);
    return 0;
}

START_TEST(worlds_get_different_pairs_until_none_is_left)
{
    uint32_t first = free_window(), taken = 0;
    struct rf_message error;
    struct rf_launch launch;

    for (int world = 0; world < WINDOW / 2; world++) {
        uint32_t port = reserve(first, first + WINDOW - 1, _i ? UINT32_MAX : 0, 0);

        ck_assert(port >= first && port < first + WINDOW && port % 2 == 0);
        taken |= 3U << (port - first);
    }
    ck_assert_uint_eq(taken, (1U << WINDOW) - 1);
    ck_assert(!rf_rendezvous_reserve((struct rf_port_range){first, first + WINDOW - 1}, 1, 0,
                                     &launch, &error));
    expect_within(error.text, "are free; widen PortRange");
}
END_TEST

START_TEST(both_ports_lie_within_a_range_with_odd_ends)
{
    uint32_t first = free_window();

    ck_assert_uint_eq(reserve(first + 1, first + 4, 0, 0), first + 2);
    ck_assert_uint_eq(reserve(first + 1, first + 4, 0, 0), 0);
}
END_TEST

START_TEST(a_pair_is_skipped_if_either_port_is_in_use)
{
    uint32_t first = free_window();

    ck_assert(listen_on(first) >= 0 && listen_on(first + 3) >= 0);
    ck_assert_uint_eq(reserve(first, first + 5, 0, 0), first + 4);
    ck_assert_uint_eq(reserve(first, first + 5, 0, 0), 0);
    ck_assert_msg(listen_on(first + 4) >= 0 && listen_on(first + 5) >= 0, "ranks cannot listen");
}
END_TEST

/* As on another submit host: what the child reserves is free again once it has ended. */
static uint32_t offset_in_another_process(uint32_t first, uint32_t job_id, uint32_t step)
{
    pid_t child = fork();
    int status = 0;

    if (child == 0)
        _exit((int)rf_min(reserve(first, first + WINDOW - 1, job_id, step) - first, WINDOW));
    ck_assert(child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status));
    return WEXITSTATUS(status);
}

START_TEST(nearby_jobs_and_steps_differ_without_seeing_each_other)
{
    uint32_t first = free_window(), by_job = 0, by_step = 0;

    for (uint32_t i = 0; i < WINDOW / 2; i++) {
        by_job |= 3U << offset_in_another_process(first, 1000 + i, 0);
        by_step |= 3U << offset_in_another_process(first, 1000, i);
    }
    ck_assert_uint_eq(by_job, (1U << WINDOW) - 1);
    ck_assert_uint_eq(by_step, (1U << WINDOW) - 1);
}
END_TEST

START_TEST(a_port_is_held_against_other_processes)
{
    uint32_t first = free_window(), own = reserve(first, first + WINDOW - 1, 7, 0) - first;

    ck_assert_uint_eq(offset_in_another_process(first, 7, 0), (own + 2) % WINDOW);
}
END_TEST

START_TEST(ephemeral_ports_are_the_last_resort)
{
    struct rf_port_range kernel = rf_ephemeral_ports();
    bool has_others = kernel.first > 1200 || kernel.last < 65400;

    ck_assert(kernel.first > 0 && kernel.first <= kernel.last);
    for (uint32_t job_id = 1; job_id < 1000; job_id += 97) {
        uint32_t port = reserve(1024, UINT16_MAX, job_id, 0);

        ck_assert(port && (!has_others || port + 1 < kernel.first || port > kernel.last));
    }
    ck_assert_uint_ge(reserve(kernel.first, kernel.last, 1, 0), kernel.first);
}
END_TEST

START_TEST(each_launch_has_a_run_id_of_its_own)
{
    uint32_t first = free_window();
    struct rf_port_range ports = {first, first + WINDOW - 1};
    struct rf_launch one, other;
    struct rf_message error;

    ck_assert(rf_rendezvous_reserve(ports, 42, 3, &one, &error));
    ck_assert(rf_rendezvous_reserve(ports, 42, 3, &other, &error));
    expect_within(one.run_id, "rankfit-42.3-");
    ck_assert_str_ne(one.run_id, other.run_id);
}
END_TEST

START_TEST(running_out_of_files_is_not_blamed_on_the_ports)
{
    uint32_t first = free_window();
    int next_file = listen_on(first);
    struct rlimit usual, low;
    struct rf_message error;
    struct rf_launch launch;
    bool reserved;

    ck_assert(close(next_file) == 0 && getrlimit(RLIMIT_NOFILE, &usual) == 0);
    low = (struct rlimit){(rlim_t)next_file + _i, usual.rlim_max};
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &low), 0);
    reserved =
        rf_rendezvous_reserve((struct rf_port_range){first, first + 3}, 0, 0, &launch, &error);
    ck_assert(setrlimit(RLIMIT_NOFILE, &usual) == 0 && !reserved);
    expect_within(error.text, "ulimit -n");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, worlds_get_different_pairs_until_none_is_left, 0, 2);
    tcase_add_test(tests, both_ports_lie_within_a_range_with_odd_ends);
    tcase_add_test(tests, a_pair_is_skipped_if_either_port_is_in_use);
    tcase_add_test(tests, nearby_jobs_and_steps_differ_without_seeing_each_other);
    tcase_add_test(tests, a_port_is_held_against_other_processes);
    tcase_add_test(tests, ephemeral_ports_are_the_last_resort);
    tcase_add_test(tests, each_launch_has_a_run_id_of_its_own);
    tcase_add_loop_test(tests, running_out_of_files_is_not_blamed_on_the_ports, 0, 2);
}
