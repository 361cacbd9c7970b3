/* A steady training step, held to the waits, copies and allocations that it must have. It runs on
 * the stand-in for CUDA, which counts them. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "standin/standin.h"
#include "support/rank.h"

enum {
    WEIGHTS = 100,
    COUNT = 4096,
    STEPS = 6,
    /* In these, buffers are made. */
    FIRST_STEPS = 2,
    MOST_LAYOUT_BYTES = 256
};

static struct standin_counts *counts;

static void start_counting(void)
{
    struct standin_counts *(*calls)(void) = dlsym(RTLD_DEFAULT, "standin_calls");

    counts = calls();
    *counts = (struct standin_counts){0};
}

static void check_counts(struct standin_counts expected)
{
    EQUAL(counts->synchronisations, 0);
    EQUAL(counts->allocations, 0);
    EQUAL(counts->events, expected.events);
    EQUAL(counts->copies_to_host, expected.copies_to_host);
    CHECK(counts->bytes_to_host <= expected.bytes_to_host);
    EQUAL(counts->launches, expected.launches);
}

/* The call blocks, so it has one event to wait for. Only the layout comes to a receiver's host. */
static void a_batch_waits_once(rankfit_group *world)
{
    const int64_t shape[] = {COUNT};
    bool is_root = rankfit_group_rank(world) == 0;
    float *pageable = host_buffer(COUNT * sizeof(float));
    float *on_device = backend_buffer(world, pageable, COUNT * sizeof(float));
    rankfit_batch *batch;
    void *pinned;

    EQUAL(cudaMallocHost(&pinned, COUNT * sizeof(float)), cudaSuccess);
    const struct rankfit_tensor tensors[] = {
        {"pageable", pageable, shape, 1, RANKFIT_FLOAT32, 0},
        {"pinned", pinned, shape, 1, RANKFIT_FLOAT32, 0},
        {"device", on_device, shape, 1, RANKFIT_FLOAT32, 0},
        {"labels", pageable, shape, 1, RANKFIT_INT32, 0},
        {"mask", on_device, shape, 1, RANKFIT_BOOL, 0},
    };

    OK(rankfit_batch_create(&batch));
    for (int step = 0; step < STEPS; step++) {
        start_counting();
        OK(rankfit_broadcast_batch(world, tensors, COUNT_OF(tensors), RANKFIT_BFLOAT16, 0, NULL,
                                   batch));
        if (step >= FIRST_STEPS)
            check_counts((struct standin_counts){.events = 1,
                                                 .copies_to_host = !is_root,
                                                 .bytes_to_host = MOST_LAYOUT_BYTES,
                                                 .launches = is_root ? 2 : 0});
    }
    rankfit_batch_destroy(batch);
    EQUAL(cudaFreeHost(pinned), cudaSuccess);
    rankfit_buffer_free(world, on_device);
    free(pageable);
}

/* Each step is queued behind a hold, so a call that waited for its own step would never return. */
static void the_host_runs_a_step_ahead(rankfit_group *world)
{
    void (*hold_stream)(rankfit_stream, const atomic_bool *) =
        dlsym(RTLD_DEFAULT, "standin_hold_stream");
    float *values = backend_buffer(world, (float[WEIGHTS]){1}, WEIGHTS * sizeof(float));
    float *scales = backend_buffer(world, NULL, WEIGHTS * sizeof(float));
    uint8_t *codes = backend_buffer(world, NULL, WEIGHTS);
    int device = rankfit_group_device(world);
    rankfit_stream stream = stream_create(world);
    rankfit_float8_scaling *scalings[WEIGHTS];
    struct rankfit_float8_tensor weights[WEIGHTS];
    rankfit_work *works[STEPS][2];
    atomic_bool released[STEPS] = {false};

    for (int i = 0; i < WEIGHTS; i++) {
        OK(rankfit_float8_delayed_create(NULL, RANKFIT_FLOAT8_E4M3, device, &scalings[i]));
        weights[i] =
            (struct rankfit_float8_tensor){&values[i], &codes[i], &scales[i], 1, RANKFIT_FLOAT32};
    }
    for (int step = 0; step < STEPS; step++) {
        bool stop;

        if (step == STEPS - 2 && rankfit_group_rank(world) == 1)
            rankfit_request_stop();
        hold_stream(stream, &released[step]);
        start_counting();
        OK(rankfit_float8_cast_many(scalings, weights, WEIGHTS, stream));
        OK(rankfit_float8_decode_many(device, weights, WEIGHTS, RANKFIT_FLOAT8_E4M3, stream));
        OK(rankfit_all_reduce(world, values, values, WEIGHTS, RANKFIT_FLOAT32, RANKFIT_MAX, stream,
                              &works[step][0]));
        OK(rankfit_float8_sync(world, scalings, WEIGHTS, stream, &works[step][1]));
        OK(rankfit_should_stop(world, stream, &stop));
        EQUAL(stop, step == STEPS - 1);
        /* 100 tensors are two lists. A cast has three kernels and a decode one, and the sync has
         * two. */
        if (step >= FIRST_STEPS && !stop)
            check_counts((struct standin_counts){.events = 3,
                                                 .copies_to_host = 1,
                                                 .bytes_to_host = sizeof(int32_t),
                                                 .launches = 2 * (3 + 1) + 2});
        released[step] = true;
    }
    for (int i = 0; i < 2 * STEPS; i++)
        OK(rankfit_wait(works[i / 2][i % 2]));
    for (int i = 0; i < WEIGHTS; i++)
        rankfit_float8_scaling_destroy(scalings[i]);
    stream_destroy(stream);
    rankfit_buffer_free(world, codes);
    rankfit_buffer_free(world, scales);
    rankfit_buffer_free(world, values);
}

/* Its number is for the host, so it must wait, but once is enough. */
static void an_answer_for_the_host_waits_once(rankfit_group *world)
{
    bool stop;

    start_counting();
    OK(rankfit_should_stop_now(world, NULL, &stop));
    check_counts((struct standin_counts){
        .events = 1, .copies_to_host = 1, .bytes_to_host = sizeof(int32_t)});
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        {"a-batch-waits-once", a_batch_waits_once},
        {"the-host-runs-a-step-ahead", the_host_runs_a_step_ahead},
        {"an-answer-waits-once", an_answer_for_the_host_waits_once},
        {0},
    };

    /* The progress records have events of their own. */
    unsetenv("RANKFIT_RECORDS");
    return run_cases((const struct test_case *[]){cases, NULL}, argc, argv);
}
