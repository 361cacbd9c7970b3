/* What goes wrong on NCCL alone. The file `cases` says which need the stand-in to bring it about.
 */
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "faults.h"

/* The program is inside CUDA, not the library, when the deadline passes. */
static void watchdog_frees_the_stream(rankfit_group *world)
{
    rankfit_group *group = copy_of(world, "doomed");
    cudaStream_t stream = stream_create(world);
    rankfit_work *work;
    struct loss loss;

    OK(rankfit_barrier(group, NULL, NULL));
    loss = lose_last_rank(world, SIGSTOP);
    OK(rankfit_barrier(group, stream, &work));
    OK(rankfit_group_set_timeout(group, SHORT_TIMEOUT));
    EQUAL(cudaStreamSynchronize(stream), cudaSuccess);
    CHECK(rankfit_wait(work) < RANKFIT_OK);
    SAYS("barrier on group 'doomed'");
    stream_destroy(stream);
    end_loss(loss);
}

static void nccl_error_comes_at_once(rankfit_group *world)
{
    rankfit_group *group = copy_of(world, "doomed");
    struct loss loss = lose_last_rank(world, SIGKILL);

    FAILS(rankfit_barrier(group, NULL, NULL), RANKFIT_ERROR_BACKEND,
          "NCCL reports: remote error: a peer of the stand-in");
    end_loss(loss);
}

static void silent_death_times_out(rankfit_group *world)
{
    rankfit_group *group = copy_of(world, "doomed");
    struct loss loss = lose_last_rank(world, SIGKILL);

    inject_fault("silent-peers");
    OK(rankfit_group_set_timeout(group, SHORT_TIMEOUT));
    FAILS(rankfit_barrier(group, NULL, NULL), RANKFIT_ERROR_TIMEOUT, "barrier on group 'doomed'");
    end_loss(loss);
}

/* The caller must not go on to launch kernels that count on the result. */
static void launch_that_hangs_is_an_error(rankfit_group *world)
{
    rankfit_group *group = copy_of(world, "doomed");
    rankfit_work *work;

    OK(rankfit_group_set_timeout(group, SHORT_TIMEOUT));
    inject_fault("launch-hangs");
    FAILS(rankfit_barrier(group, NULL, &work), RANKFIT_ERROR_TIMEOUT, "): no answer in 0.2 s");
    CHECK(!work);
    inject_fault(NULL);
    check_group_works(world);
}

/* The check at the end of the run finds the half-made communicator, if it is not aborted too. */
static void split_that_hangs_is_undone(rankfit_group *world)
{
    rankfit_group *parent = copy_of(world, "parent");
    struct rankfit_mesh mesh = {1, rankfit_group_size(world), 1};
    rankfit_group *child;

    OK(rankfit_group_set_timeout(parent, 5 * SHORT_TIMEOUT));
    inject_fault("split-hangs");
    CHECK(rankfit_axis_group(parent, &mesh, RANKFIT_AXIS_DATA, &child) < RANKFIT_OK);
    SAYS("making a group on group 'parent'");
    CHECK(!child && rankfit_group_failed(parent));
}

/* A kernel never ends, so neither does any cudaFree(). */
static void teardown_outlives_a_stuck_gpu(rankfit_group *world)
{
    void *buffer = backend_buffer(world, NULL, 1);
    double start = seconds_now();

    if (rankfit_group_rank(world) > 0)
        _exit(0);
    inject_fault("abort-hangs");
    OK(rankfit_group_set_timeout(world, SHORT_TIMEOUT));
    CHECK(rankfit_barrier(world, NULL, NULL) < RANKFIT_OK);
    rankfit_buffer_free(world, buffer);
    rankfit_finalize(world);
    CHECK(seconds_now() - start < PROMPT_SECONDS);
    puts("ok  teardown has returned");
    _exit(0);
}

static void gpu_errors_are_reported(rankfit_group *world)
{
    rankfit_group *group = copy_of(world, "doomed");
    void *buffer;

    inject_fault("no-memory");
    FAILS(rankfit_buffer_alloc(world, 1, &buffer), RANKFIT_ERROR_MEMORY, "out of memory");
    CHECK(!buffer && !rankfit_group_failed(world));
    EQUAL(cudaGetLastError(), cudaSuccess);
    inject_fault("lost-gpu");
    FAILS(rankfit_barrier(group, NULL, NULL), RANKFIT_ERROR_BACKEND, "GPU is broken");
    CHECK(rankfit_group_failed(group));
    FAILS(rankfit_broadcast(world, &buffer, 1, RANKFIT_UINT8, 0, NULL, NULL), RANKFIT_ERROR_BACKEND,
          "GPU is broken");
    CHECK(rankfit_group_failed(world));
}

/* Starts a barrier behind a hold, and then one of another group on a free stream. */
static void start_two_groups(rankfit_group *world, const atomic_bool *released,
                             rankfit_group *groups[2], rankfit_work *works[2])
{
    void (*hold_stream)(rankfit_stream, const atomic_bool *) =
        dlsym(RTLD_DEFAULT, "standin_hold_stream");
    cudaStream_t streams[] = {stream_create(world), stream_create(world)};

    groups[0] = copy_of(world, "first");
    groups[1] = copy_of(world, "second");
    hold_stream(streams[0], released);
    for (int i = 0; i < 2; i++) {
        OK(rankfit_barrier(groups[i], streams[i], &works[i]));
        stream_destroy(streams[i]);
    }
}

static void groups_take_turns(rankfit_group *world)
{
    atomic_bool released = false;
    rankfit_group *groups[2];
    rankfit_work *works[2];

    start_two_groups(world, &released, groups, works);
    /* Its deadline does not run meanwhile, or one group's failure would be the other's too. */
    CHECK(!rankfit_work_done(works[1]));
    OK(rankfit_group_set_timeout(groups[1], SHORT_TIMEOUT));
    for (int i = 0; i < 100; i++) {
        CHECK(!rankfit_work_done(works[1]));
        sleep_seconds(SHORT_TIMEOUT / 50);
    }
    OK(rankfit_group_set_timeout(groups[1], PROMPT_SECONDS));
    released = true;
    OK(rankfit_wait(works[1]));
    OK(rankfit_wait(works[0]));

    setenv("NCCL_LAUNCH_ORDER_IMPLICIT", "1", 1);
    world = join_world(0);
    released = false;
    start_two_groups(world, &released, groups, works);
    OK(rankfit_wait(works[1]));
    released = true;
    OK(rankfit_wait(works[0]));
    rankfit_finalize(world);
}

/* NCCL would end the other group's kernel early, and call it a success. */
static void shared_abort_flag_fails_all(rankfit_group *world)
{
    rankfit_group *sharing, *doomed;

    setenv("NCCL_COMM_SPLIT_SHARE_RESOURCES", "1", 1);
    sharing = join_world(0);
    doomed = copy_of(sharing, "doomed");
    check_group_works(world);
    rankfit_group_abort(doomed);
    FAILS(rankfit_barrier(sharing, NULL, NULL), RANKFIT_ERROR_BACKEND,
          "another group has failed, and NCCL_COMM_SPLIT_SHARE_RESOURCES=1");
    rankfit_finalize(sharing);
    check_group_works(world);
}

static void free_spares_a_capture(rankfit_group *world)
{
    void *buffer = backend_buffer(world, NULL, 1);
    cudaStream_t stream = stream_create(world);
    cudaGraph_t graph;

    EQUAL(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
    rankfit_buffer_free(world, buffer);
    EQUAL(cudaStreamEndCapture(stream, &graph), cudaSuccess);
    stream_destroy(stream);
}

static void stall(void *released)
{
    while (!*(atomic_bool *)released)
        sleep_seconds(0.001);
}

/* It needs no peer to fail, and so shows a deadline and an abort on a single GPU. */
static void stalled_stream_times_out(rankfit_group *world)
{
    rankfit_group *group = copy_of(world, "doomed");
    cudaStream_t stream = stream_create(world);
    atomic_bool released = false;

    OK(rankfit_barrier(group, stream, NULL));
    check_group_works(world);
    EQUAL(cudaLaunchHostFunc(stream, stall, &released), cudaSuccess);
    OK(rankfit_group_set_timeout(group, SHORT_TIMEOUT));
    CHECK(rankfit_barrier(group, stream, NULL) < RANKFIT_OK);
    SAYS("barrier on group 'doomed'");
    released = true;
    EQUAL(cudaStreamSynchronize(stream), cudaSuccess);
    stream_destroy(stream);
    check_group_works(world);
}

const struct test_case GPU_CASES[] = {
    {"watchdog-frees-the-stream", watchdog_frees_the_stream},
    {"nccl-error-comes-at-once", nccl_error_comes_at_once},
    {"silent-death-times-out", silent_death_times_out},
    {"launch-that-hangs-is-an-error", launch_that_hangs_is_an_error},
    {"split-that-hangs-is-undone", split_that_hangs_is_undone},
    {"teardown-outlives-a-stuck-gpu", teardown_outlives_a_stuck_gpu},
    {"gpu-errors-are-reported", gpu_errors_are_reported},
    {"groups-take-turns", groups_take_turns},
    {"shared-abort-flag-fails-all", shared_abort_flag_fails_all},
    {"free-spares-a-capture", free_spares_a_capture},
    {"stalled-stream-times-out", stalled_stream_times_out},
    {0},
};
