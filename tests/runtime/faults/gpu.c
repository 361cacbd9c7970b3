/* What goes wrong on NCCL alone. All cases but the first need the stand-in to bring it about. */
#include <cuda_runtime_api.h>
#include <signal.h>
#include <stdio.h>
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

const struct test_case GPU_CASES[] = {
    {"watchdog-frees-the-stream", watchdog_frees_the_stream},
    {"nccl-error-comes-at-once", nccl_error_comes_at_once},
    {"silent-death-times-out", silent_death_times_out},
    {"launch-that-hangs-is-an-error", launch_that_hangs_is_an_error},
    {"split-that-hangs-is-undone", split_that_hangs_is_undone},
    {"teardown-outlives-a-stuck-gpu", teardown_outlives_a_stuck_gpu},
    {"gpu-errors-are-reported", gpu_errors_are_reported},
    {0},
};
