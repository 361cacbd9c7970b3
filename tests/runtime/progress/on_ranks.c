/* Waits in the library's collectives, on two ranks and either backend. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reader.h"
#ifdef HAVE_CUDA
#include "../standin/standin.h"
#endif

#define DELAY 0.2

struct sum {
    rankfit_group *group;
    float *value;
    uint64_t transfers_before;
    char flag[64]; /* a folder, there while rank 0 waits; the ranks have one parent */
};

static void *add_up(void *argument)
{
    struct sum *sum = argument;

    OK(rankfit_all_reduce(sum->group, sum->value, sum->value, 1, RANKFIT_FLOAT32, RANKFIT_SUM, NULL,
                          NULL));
    return NULL;
}

static void *tell_peer(void *argument)
{
    struct sum *sum = argument;

    while (stats_of(sum->group).transfers == sum->transfers_before)
        sleep_seconds(0.001);
    CHECK(mkdir(sum->flag, 0700) == 0);
    return NULL;
}

/* Rank 1 begins its sleep only once rank 0 waits, so that no load can shorten the wait. */
static void add_up_with_late_peer(struct sum *sum, bool on_own_thread)
{
    pthread_t teller, adder;

    if (rankfit_group_rank(sum->group) == 1) {
        while (rmdir(sum->flag) != 0)
            sleep_seconds(0.001);
        nap(DELAY * 1.25);
        add_up(sum);
        return;
    }
    sum->transfers_before = stats_of(sum->group).transfers;
    CHECK(pthread_create(&teller, NULL, tell_peer, sum) == 0);
    if (on_own_thread)
        CHECK(pthread_create(&adder, NULL, add_up, sum) == 0 && pthread_join(adder, NULL) == 0);
    else
        add_up(sum);
    pthread_join(teller, NULL);
}

static void a_late_peer_counts_by_what_the_rank_is_doing(rankfit_group *world)
{
    struct sum sum = {.group = world, .value = backend_buffer(world, &(float){0}, sizeof(float))};

    snprintf(sum.flag, sizeof(sum.flag), "/tmp/rankfit-progress-waits-%d", (int)getppid());
    rankfit_progress_wait(0);
    rankfit_progress_batch(1);
    add_up_with_late_peer(&sum, false);
    rankfit_progress_wait(1); /* as for a batch that comes by broadcast */
    add_up_with_late_peer(&sum, false);
    rankfit_progress_batch(1);
    rankfit_progress_wait(2);
    rankfit_progress_batch(1);
    add_up_with_late_peer(&sum, true);
    rankfit_progress_end_epoch();

    CHECK(read_field(0, "progress", "rank") == rankfit_group_rank(world));
    CHECK(read_field(0, "progress", "world_size") == 2);
    if (rankfit_group_rank(world) == 0) {
        AT_LEAST(read_epoch(0).collectives, DELAY);
        AT_LEAST(read_epoch(1).data, DELAY);
        CHECK(read_epoch(1).collectives == 0 && read_epoch(2).collectives == 0);
    } else {
        AT_LEAST(read_epoch(0).compute, DELAY);
    }
    rankfit_buffer_free(world, sum.value);
}

#ifdef HAVE_CUDA
/* Work for the stand-in's stream that takes its time from the moment at which it is first run. */
struct kernel {
    struct task task;
    double end;
};

static bool run_kernel(struct task *task)
{
    struct kernel *kernel = (struct kernel *)task;

    if (kernel->end == 0)
        kernel->end = seconds_now() + DELAY * 1.25;
    return seconds_now() >= kernel->end;
}

static void the_wait_for_earlier_kernels_is_compute(rankfit_group *world)
{
    void *symbol = dlsym(RTLD_DEFAULT, "standin_enqueue");
    void (*enqueue)(cudaStream_t, struct task *);
    struct kernel *kernel;
    rankfit_stream stream;
    float *value;

    if (!on_gpu(world))
        return;
    CHECK(symbol != NULL);
    memcpy(&enqueue, &symbol, sizeof(symbol));
    stream = stream_create(world);
    value = backend_buffer(world, &(float){0}, sizeof(*value));
    kernel = host_buffer(sizeof(*kernel));
    kernel->task.run = run_kernel;

    rankfit_progress_wait(3);
    rankfit_progress_batch(1);
    enqueue(stream, &kernel->task);
    OK(rankfit_all_reduce(world, value, value, 1, RANKFIT_FLOAT32, RANKFIT_SUM, stream, NULL));
    rankfit_progress_end_epoch();
    AT_LEAST(read_epoch(3).compute, DELAY);
    rankfit_buffer_free(world, value);
    stream_destroy(stream);
}
#endif

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        {"peer", a_late_peer_counts_by_what_the_rank_is_doing},
#ifdef HAVE_CUDA
        {"kernels", the_wait_for_earlier_kernels_is_compute},
#endif
        {0},
    };

    records_begin();
    atexit(records_remove);
    return run_cases((const struct test_case *[]){cases, NULL}, argc, argv);
}
