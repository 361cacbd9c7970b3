/* What only the CUDA stand-in can arrange: a stream that stands still, and a GPU that fails. */
#include <dlfcn.h>
#include <stdatomic.h>

#include "steps.h"

/* Whole steps are queued behind a hold. A call that waited for the stream would never return. */
static void host_never_waits(rankfit_group *world)
{
    void (*hold_stream)(rankfit_stream, const atomic_bool *) =
        dlsym(RTLD_DEFAULT, "standin_hold_stream");
    static const float AMAX[] = {2, 8, 1, 1, 1}, SCALES[] = {224, 224, 56, 56, 448};
    static const float DYNAMIC_SCALES[] = {224, 56, 448, 448, 448};
    enum {
        STEPS = COUNT_OF(AMAX)
    };
    const rankfit_dtype wide = RANKFIT_FLOAT32;
    scaling *alone = new_plain(world, 2), *delayed = new_plain(world, 2);
    scaling *dynamic = new_dynamic(world, E4M3);
    float *values = backend_buffer(world, AMAX, sizeof(AMAX));
    float(*scales)[STEPS] = backend_buffer(world, NULL, 3 * sizeof(*scales));
    uint8_t *codes = backend_buffer(world, NULL, rankfit_group_size(world));
    rankfit_stream stream = stream_create(world);
    rankfit_work *works[STEPS][3];
    atomic_bool released = checks_calls(); /* a check of calls is meant to wait */

    hold_stream(stream, &released);
    for (int step = 0; step < STEPS; step++) {
        OK(rankfit_float8_cast(alone, &values[step], codes, 1, wide, &scales[0][step], stream));
        OK(rankfit_float8_sync_alone(&alone, 1, stream));
        OK(rankfit_float8_all_gather(world, delayed, &values[step], codes, 1, wide,
                                     &scales[1][step], stream, &works[step][0]));
        OK(rankfit_float8_sync(world, &delayed, 1, stream, &works[step][1]));
        OK(rankfit_float8_all_gather(world, dynamic, &values[step], codes, 1, wide,
                                     &scales[2][step], stream, &works[step][2]));
        OK(rankfit_float8_decode(rankfit_group_device(world), codes, &values[step], 1, wide, E4M3,
                                 &scales[2][step], stream));
    }
    released = true;
    for (int i = 0; i < 3 * STEPS; i++)
        OK(rankfit_wait(works[i / 3][i % 3]));
    CHECK(holds(world, scales[0], SCALES, sizeof(SCALES)));
    CHECK(holds(world, scales[1], SCALES, sizeof(SCALES)));
    CHECK(holds(world, scales[2], DYNAMIC_SCALES, sizeof(DYNAMIC_SCALES)));
    rankfit_float8_scaling_destroy(dynamic);
    rankfit_float8_scaling_destroy(delayed);
    rankfit_float8_scaling_destroy(alone);
    stream_destroy(stream);
    rankfit_buffer_free(world, codes);
    rankfit_buffer_free(world, scales);
    rankfit_buffer_free(world, values);
}

static void gpu_errors_are_reported(rankfit_group *world)
{
    scaling *used = new_plain(world, 2), *made;

    FAILS(rankfit_float8_dynamic_create(E4M3, 99, &made), RANKFIT_ERROR_SETUP,
          "GPU 99 cannot be used");
    inject_fault("no-memory");
    FAILS(rankfit_float8_dynamic_create(E4M3, rankfit_group_device(world), &made),
          RANKFIT_ERROR_MEMORY, "float8 scaling: CUDA reports");
    CHECK(!made);
    inject_fault("lost-gpu");
    FAILS(rankfit_float8_sync_alone(&used, 1, NULL), RANKFIT_ERROR_BACKEND, "GPU is broken");
    inject_fault(NULL);
    rankfit_float8_scaling_destroy(used);
}

const struct test_case STANDIN_CASES[] = {
    {"host-never-waits", host_never_waits},
    {"gpu-errors-are-reported", gpu_errors_are_reported},
    {NULL, NULL},
};
