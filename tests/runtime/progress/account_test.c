/* Where a loop's time is booked. Each part must hold the sleeps that belong to it, and all of them
 * must fit into the time that has passed: that pins every sleep down, however slow the machine. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "reader.h"
#include "tests/planner/support/suite.h"

#define SHORT 0.02
#define LONG 0.05

static void begin(void)
{
    records_begin();
}

static void take_step(uint64_t epoch, int64_t samples)
{
    rankfit_progress_wait(epoch);
    rankfit_progress_batch(samples);
}

/* Ends the start-up, so that the next wait counts. */
static void warm_up(void)
{
    take_step(99, 1);
    rankfit_progress_end_epoch();
}

START_TEST(known_sleeps_give_the_known_split)
{
    warm_up();
    for (uint64_t number = 0; number < 2; number++) {
        double start = seconds_now(), data = 0, compute = 0, collectives = 0, passed;
        struct epoch epoch;

        for (int step = 0; step < 3; step++) {
            rankfit_progress_wait(number);
            data += nap(number ? LONG : SHORT);
            rankfit_progress_batch(8 + step);
            compute += nap(number ? SHORT : LONG);
            rankfit_progress_begin_collective();
            collectives += nap(SHORT / 2);
            rankfit_progress_end_collective();
        }
        rankfit_progress_end_epoch();
        passed = seconds_now() - start;
        nap(LONG); /* validation */
        epoch = read_epoch(number);
        AT_LEAST(epoch.data, data);
        AT_LEAST(epoch.compute, compute);
        AT_LEAST(epoch.collectives, collectives);
        AT_LEAST(passed, epoch.seconds);
        CHECK(epoch.samples == 27 && epoch.steps == 3);
    }
}
END_TEST

START_TEST(the_wait_for_the_first_batch_is_start_up)
{
    double before = (double)time(NULL), waited = nap(LONG), start;

    setenv("RANK", "3", 1);
    setenv("WORLD_SIZE", "4", 1);
    rankfit_progress_wait(0);
    waited += nap(LONG);
    CHECK(read_epoch(0).intervals == 0);
    start = seconds_now();
    rankfit_progress_batch(1);
    rankfit_progress_end_epoch();
    AT_LEAST(seconds_now() - start, read_epoch(0).seconds - 1e-3);
    CHECK(read_epoch(0).data == 0);
    AT_LEAST(read_field(1, "first_batch", "seconds"), waited);
    CHECK(read_field(0, "progress", "rank") == 3 && read_field(0, "progress", "world_size") == 4);
    CHECK(read_field(0, "progress", "pid") == getpid());
    AT_LEAST(read_field(0, "progress", "time") - read_field(0, "progress", "process_start"), LONG);
    AT_LEAST(read_field(1, "first_batch", "time"), before);
    AT_LEAST((double)time(NULL) + 2, read_field(2, "interval", "time"));
}
END_TEST

START_TEST(rank_variables_that_make_no_sense_give_rank_0_and_no_error)
{
    setenv("RANK", "7", 1);
    setenv("WORLD_SIZE", "many", 1);
    warm_up();
    CHECK(read_field(0, "progress", "rank") == 0 && read_field(0, "progress", "world_size") == 1);
    ck_assert_str_eq(rankfit_last_error(), "");
}
END_TEST

START_TEST(what_is_not_known_is_null)
{
    take_step(0, 4);
    take_step(1, 4);
    take_step(1, RANKFIT_SAMPLES_UNKNOWN);
    take_step(1, 4);
    take_step(2, INT64_MAX);
    take_step(2, 1);
    take_step(3, 0);
    rankfit_progress_end_epoch();
    CHECK(read_epoch(0).samples == 4 && isnan(read_epoch(0).collectives));
    CHECK(isnan(read_epoch(1).samples) && read_epoch(1).steps == 3);
    CHECK(isnan(read_epoch(2).samples));
    CHECK(read_epoch(3).samples == 0);
}
END_TEST

START_TEST(an_epoch_goes_on_after_a_pause_that_does_not_count)
{
    double start = seconds_now(), paused;

    take_step(5, 1);
    rankfit_progress_end_epoch();
    rankfit_progress_end_epoch();
    rankfit_progress_batch(100);
    rankfit_progress_begin_collective();
    rankfit_progress_add_collective(1);
    paused = nap(LONG);
    rankfit_progress_end_collective();
    take_step(5, 1);
    rankfit_progress_end_epoch();
    AT_LEAST(seconds_now() - start - paused, read_epoch(5).seconds);
    CHECK(read_epoch(5).intervals == 2 && read_epoch(5).samples == 2);
}
END_TEST

START_TEST(marks_nest_and_stay_data_during_a_wait)
{
    double data, compute, collectives;

    warm_up();
    rankfit_progress_wait(0);
    rankfit_progress_begin_collective();
    data = nap(LONG);
    rankfit_progress_end_collective();
    rankfit_progress_batch(1);
    rankfit_progress_end_collective(); /* one too many */
    rankfit_progress_begin_collective();
    rankfit_progress_begin_collective();
    rankfit_progress_end_collective();
    collectives = nap(LONG);
    rankfit_progress_end_collective();
    compute = nap(LONG);
    rankfit_progress_begin_collective(); /* never ended, as after an exception */
    take_step(0, 1);
    compute += nap(LONG);
    rankfit_progress_end_epoch();
    AT_LEAST(read_epoch(0).data, data);
    AT_LEAST(read_epoch(0).collectives, collectives);
    AT_LEAST(read_epoch(0).compute, compute);
}
END_TEST

START_TEST(a_wait_that_the_gpu_hides_is_compute)
{
    static const struct {
        double limit, counts;
    } rows[] = {{0.01, 0.01}, {0, 0}, {-1, 0}, {NAN, 0}};

    warm_up();
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        double waited;

        rankfit_progress_wait(i);
        waited = nap(SHORT);
        rankfit_progress_limit_wait(rows[i].limit);
        rankfit_progress_batch(1);
        rankfit_progress_end_epoch();
        ck_assert_double_eq_tol(read_epoch(i).data, rows[i].counts, 2e-6);
        AT_LEAST(read_epoch(i).compute, waited - rows[i].counts);
    }
    rankfit_progress_wait(9);
    rankfit_progress_limit_wait(0);
    take_step(9, 1);
    rankfit_progress_wait(9); /* the limit was for one wait */
    nap(SHORT);
    rankfit_progress_limit_wait(INFINITY);
    rankfit_progress_end_epoch();
    AT_LEAST(read_epoch(9).data, SHORT);
}
END_TEST

START_TEST(measured_collectives_come_out_of_compute_and_never_exceed_it)
{
    double compute;

    take_step(0, 1);
    compute = nap(LONG);
    rankfit_progress_add_collective(0.01);
    rankfit_progress_add_collective(NAN);
    take_step(1, 1);
    nap(SHORT);
    for (int i = 0; i < 20; i++)
        rankfit_progress_add_collective(1e300);
    take_step(2, 1);
    nap(SHORT);
    rankfit_progress_end_epoch();
    ck_assert_double_eq_tol(read_epoch(0).collectives, 0.01, 2e-6);
    AT_LEAST(read_epoch(0).compute, compute - 0.01);
    CHECK(read_epoch(1).compute == 0 && read_epoch(1).collectives >= SHORT);
    CHECK(read_epoch(2).compute >= SHORT && read_epoch(2).collectives == 0);
}
END_TEST

START_TEST(a_long_epoch_is_written_as_it_goes)
{
    double compute;

    take_step(0, 1);
    compute = nap(2.01);
    take_step(0, 1);
    CHECK(read_epoch(0).intervals == 1 && read_epoch(0).steps == 1);
    rankfit_progress_end_epoch();
    CHECK(read_epoch(0).steps == 2);
    AT_LEAST(read_epoch(0).compute, compute);
}
END_TEST

enum {
    THREADS = 4,
    STEPS_EACH = 20000
};

static void *take_steps(void *unused)
{
    for (int i = 0; i < STEPS_EACH; i++) {
        take_step(0, 3);
        rankfit_progress_begin_collective();
        rankfit_progress_end_collective();
    }
    return unused;
}

START_TEST(threads_share_one_account_and_lose_no_batch)
{
    pthread_t threads[THREADS];

    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, take_steps, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    rankfit_progress_end_epoch();
    CHECK(records_file_count() == 1);
    CHECK(read_epoch(0).steps == THREADS * STEPS_EACH);
    CHECK(read_epoch(0).samples == 3 * THREADS * STEPS_EACH);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, begin, records_remove);
    tcase_add_test(tests, known_sleeps_give_the_known_split);
    tcase_add_test(tests, the_wait_for_the_first_batch_is_start_up);
    tcase_add_test(tests, rank_variables_that_make_no_sense_give_rank_0_and_no_error);
    tcase_add_test(tests, what_is_not_known_is_null);
    tcase_add_test(tests, an_epoch_goes_on_after_a_pause_that_does_not_count);
    tcase_add_test(tests, marks_nest_and_stay_data_during_a_wait);
    tcase_add_test(tests, a_wait_that_the_gpu_hides_is_compute);
    tcase_add_test(tests, measured_collectives_come_out_of_compute_and_never_exceed_it);
    tcase_add_test(tests, a_long_epoch_is_written_as_it_goes);
    tcase_add_test(tests, threads_share_one_account_and_lose_no_batch);
}
