/* How a rank waits for a peer that is late, and how a wait is ended. */
#include <pthread.h>
#include <time.h>

#include "faults.h"

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

/* A rank that spins uses all of the time, or on a loaded machine its share; this only a sliver. */
static void waiting_yields_the_cpu(rankfit_group *world)
{
    const double lateness = 1;

    for (int asynchronous = 0; asynchronous < 2; asynchronous++) {
        rankfit_work *work = NULL;
        double before;

        OK(rankfit_barrier(world, NULL, NULL));
        before = cpu_seconds();
        if (is_last(world))
            sleep_seconds(lateness);
        OK(rankfit_barrier(world, NULL, asynchronous ? &work : NULL));
        if (asynchronous && !is_last(world))
            sleep_seconds(lateness);
        OK(rankfit_wait(work));
        set_context("%.3f s of CPU", cpu_seconds() - before);
        CHECK(cpu_seconds() - before < lateness / 5);
    }
}

/* One rank calls and the others never do. They wait in the world until it is over. */
static void give_up_alone(rankfit_group *world, int rank, void (*give_up)(rankfit_group *group))
{
    rankfit_group *group = copy_of(world, "lonely");
    double start = seconds_now();

    if (rankfit_group_rank(world) == rank) {
        give_up(group);
        CHECK(rankfit_group_failed(group));
        CHECK(seconds_now() - start < PROMPT_SECONDS);
    }
    check_group_works(world);
    rankfit_group_abort(group);
    rankfit_group_destroy(group);
}

static void time_out(rankfit_group *group)
{
    double start = seconds_now();

    OK(rankfit_group_set_timeout(group, SHORT_TIMEOUT));
    FAILS(rankfit_barrier(group, NULL, NULL), RANKFIT_ERROR_TIMEOUT, "no answer in 0.2 s");
    CHECK(seconds_now() - start >= SHORT_TIMEOUT);
    CHECK(stats_of(group).wait_seconds >= SHORT_TIMEOUT);
}

static void *abort_soon(void *group)
{
    sleep_seconds(0.1);
    rankfit_group_abort(group);
    return NULL;
}

static void abort_from_a_thread(rankfit_group *group)
{
    pthread_t thread;

    EQUAL(pthread_create(&thread, NULL, abort_soon, group), 0);
    FAILS(rankfit_barrier(group, NULL, NULL), RANKFIT_ERROR_GROUP_FAILED, "gave up on it");
    pthread_join(thread, NULL);
}

static bool on_second_asking(void *asked)
{
    return ++*(int *)asked == 2;
}

static void interrupt(rankfit_group *group)
{
    int asked = 0;

    rankfit_set_interrupt_check(on_second_asking, &asked);
    FAILS(rankfit_barrier(group, NULL, NULL), RANKFIT_ERROR_GROUP_FAILED, "interrupted");
    rankfit_set_interrupt_check(NULL, NULL);
    EQUAL(asked, 2);
}

/* Every rank takes a turn: one with nothing unfinished would wait for the rest in MPI_Finalize. */
static void waits_can_be_ended(rankfit_group *world)
{
    static void (*const WAYS[])(rankfit_group *) = {time_out, abort_from_a_thread, interrupt};
    size_t size = rankfit_group_size(world);

    for (size_t turn = 0; turn < size || turn < COUNT_OF(WAYS); turn++)
        give_up_alone(world, (int)(turn % size), WAYS[turn % COUNT_OF(WAYS)]);
}

static void *destroy_group(void *group)
{
    rankfit_group_destroy(group);
    return NULL;
}

/* The peers destroy the group only after a call that this rank makes on another thread. */
static void teardown_holds_up_nobody(rankfit_group *world)
{
    rankfit_group *group = copy_of(world, "leaving");
    double start = seconds_now();
    pthread_t thread;

    if (rankfit_group_rank(world) == 0) {
        EQUAL(pthread_create(&thread, NULL, destroy_group, group), 0);
        sleep_seconds(0.1);
        OK(rankfit_barrier(world, NULL, NULL));
        pthread_join(thread, NULL);
    } else {
        OK(rankfit_barrier(world, NULL, NULL));
        rankfit_group_destroy(group);
    }
    CHECK(seconds_now() - start < PROMPT_SECONDS);
}

const struct test_case WAITING_CASES[] = {
    {"waiting-yields-the-cpu", waiting_yields_the_cpu},
    {"waits-can-be-ended", waits_can_be_ended},
    {"teardown-holds-up-nobody", teardown_holds_up_nobody},
    {0},
};
