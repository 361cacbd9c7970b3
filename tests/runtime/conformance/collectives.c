/* Every operation, type and reduction, blocking and asynchronous. */
#include <stdlib.h>

#include "reference.h"
#include "trial.h"

enum {
    MOST_SCRATCH_BYTES = 8 << 20
};

static void run_in_every_way(rankfit_group *world, struct trial trial, rankfit_stream stream)
{
    for (int way = 0; way < 4; way++) {
        trial.in_place = way & 1;
        trial.asynchronous = way & 2;
        trial.stream = way % 3 ? stream : NULL;
        trial.root = (way + 1) % rankfit_group_size(world);
        run_trial(world, trial);
    }
}

/* The MPI backend has other paths for small reductions than for large ones. */
static void reductions(rankfit_group *world)
{
    rankfit_stream stream = stream_create(world);
    struct trial trial = {0};

    for (trial.operation = ALL_REDUCE; trial.operation <= REDUCE_SCATTER; trial.operation++) {
        for (trial.dtype = 0; trial.dtype <= RANKFIT_UINT8; trial.dtype++) {
            for (trial.op = 0; trial.op <= RANKFIT_MAX; trial.op++) {
                trial.count = 37;
                run_in_every_way(world, trial, stream);
                trial.count = 4099;
                run_trial(world, trial);
            }
        }
    }
    stream_destroy(stream);
}

static void movements(rankfit_group *world)
{
    rankfit_stream stream = stream_create(world);
    struct trial trial = {.count = 37};

    for (trial.operation = BROADCAST; trial.operation < OPERATION_COUNT; trial.operation++)
        for (trial.dtype = 0; trial.dtype <= RANKFIT_COMPLEX128; trial.dtype++)
            run_in_every_way(world, trial, stream);
    stream_destroy(stream);
    try_every_operation(world);
}

/* Fewer elements than ranks, and each side of the sizes at which a backend changes its method. */
static void counts(rankfit_group *world)
{
    static const size_t COUNTS[] = {0, 1, 2, 7, 496, 497, 512, 513, 2480, 2481, 8192, 8193, 32769};
    rankfit_stream stream = stream_create(world);
    struct trial trial = {.dtype = RANKFIT_INT64};

    for (trial.operation = 0; trial.operation < OPERATION_COUNT; trial.operation++) {
        for (size_t i = 0; i < COUNT_OF(COUNTS); i++) {
            trial.count = COUNTS[i];
            run_in_every_way(world, trial, stream);
        }
    }
    stream_destroy(stream);
}

/* Floats whose sum depends on the order, and zeros of both signs, of which either is the least. */
static void all_ranks_get_the_same_bits(rankfit_group *world)
{
    static const size_t COUNTS[] = {8, 1500, 20000};
    static const float VALUES[] = {1e8F, 1, -1e8F, 0.1F, 3};
    size_t rank = rankfit_group_rank(world);

    for (size_t i = 0; i < COUNT_OF(COUNTS); i++) {
        for (rankfit_op op = 0; op <= RANKFIT_MAX; op++) {
            size_t bytes = COUNTS[i] * sizeof(float);
            float *mine = host_buffer(bytes);
            void *buffer;

            set_context("%zu elements, reduction %d", COUNTS[i], (int)op);
            for (size_t at = 0; at < COUNTS[i]; at++)
                mine[at] = at % 2 ? VALUES[(at + rank) % COUNT_OF(VALUES)] : rank % 2 ? -0.0F : 0;
            buffer = backend_buffer(world, mine, bytes);
            OK(rankfit_all_reduce(world, buffer, buffer, COUNTS[i], RANKFIT_FLOAT32, op, NULL,
                                  NULL));
            OK(rankfit_buffer_copy(world, mine, buffer, bytes, NULL));
            OK(rankfit_broadcast(world, buffer, COUNTS[i], RANKFIT_FLOAT32, 0, NULL, NULL));
            CHECK(holds(world, buffer, mine, bytes));
            rankfit_buffer_free(world, buffer);
            free(mine);
        }
    }
}

static void scratch_stays_small(rankfit_group *world)
{
    size_t count = (MOST_SCRATCH_BYTES + (1 << 20)) / sizeof(int64_t) + 3;
    int size = rankfit_group_size(world);

    for (enum operation operation = 0; operation < OPERATION_COUNT; operation++) {
        bool sharded = operation == REDUCE_SCATTER || operation == ALL_GATHER;

        run_trial(world, (struct trial){.operation = operation,
                                        .dtype = RANKFIT_INT64,
                                        .count = sharded ? count / size : count,
                                        .root = size - 1,
                                        .in_place = true});
        CHECK(stats_of(world).scratch_bytes < MOST_SCRATCH_BYTES);
    }
}

/* Waited for in the reverse order, with a blocking call behind them. */
static void many_in_flight(rankfit_group *world)
{
    rankfit_stream streams[] = {stream_create(world), stream_create(world), NULL};
    struct trial trials[25];

    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        trials[i] = (struct trial){.operation = i % OPERATION_COUNT,
                                   .dtype = RANKFIT_FLOAT32,
                                   .count = 1 + 300 * i,
                                   .root = (int)i % rankfit_group_size(world),
                                   .asynchronous = i + 1 < COUNT_OF(trials),
                                   .stream = streams[i / 2 % COUNT_OF(streams)]};
        trial_prepare(&trials[i], world);
    }
    for (size_t i = 0; i < COUNT_OF(trials); i++)
        trial_start(&trials[i]);
    for (size_t i = COUNT_OF(trials); i-- > 0;) {
        CHECK(rankfit_work_done(trials[i].work));
        trial_check(&trials[i]);
        trial_free(&trials[i]);
    }
    stream_destroy(streams[0]);
    stream_destroy(streams[1]);
}

static void work_can_be_polled(rankfit_group *world)
{
    struct trial trial = {.dtype = RANKFIT_INT32, .count = 100000, .asynchronous = true};

    trial_prepare(&trial, world);
    trial_start(&trial);
    CHECK(trial.work);
    while (!rankfit_work_done(trial.work))
        sleep_seconds(0.0001);
    trial_check(&trial);
    trial_free(&trial);
}

/* The ranks share a machine, and so a clock. */
static void barrier_holds_everyone(rankfit_group *world)
{
    int size = rankfit_group_size(world);

    for (int asynchronous = 0; asynchronous < 2; asynchronous++) {
        rankfit_work *work = NULL;
        double came;
        double left;
        void *last_came;

        if (rankfit_group_rank(world) == (asynchronous ? 0 : size - 1))
            sleep_seconds(0.05);
        came = seconds_now();
        OK(rankfit_barrier(world, NULL, asynchronous ? &work : NULL));
        OK(rankfit_wait(work));
        left = seconds_now();
        last_came = backend_buffer(world, &came, sizeof(came));
        OK(rankfit_all_reduce(world, last_came, last_came, 1, RANKFIT_FLOAT64, RANKFIT_MAX, NULL,
                              NULL));
        OK(rankfit_buffer_copy(world, &came, last_came, sizeof(came), NULL));
        CHECK(came <= left);
        rankfit_buffer_free(world, last_came);
    }
}

static void byte_broadcast(rankfit_group *world)
{
    static const size_t SIZES[] = {0, 1, 239, 240, 241, 5000, (1 << 20) + 240, (9 << 20) + 1};

    for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
        int root = (int)(i + 1) % rankfit_group_size(world);
        bool sends = root == rankfit_group_rank(world);
        unsigned char *expected = host_buffer(SIZES[i]);
        void *data = sends ? expected : (void *)"what a receiver passes is ignored";
        size_t size = sends ? SIZES[i] : 5;

        set_context("%zu bytes", SIZES[i]);
        fill_tensor(expected, 0, SIZES[i] / 8, RANKFIT_UINT64, i);
        fill_tensor(expected + SIZES[i] / 8 * 8, 0, SIZES[i] % 8, RANKFIT_UINT8, i);
        OK(rankfit_broadcast_bytes(world, &data, &size, root));
        EQUAL(size, SIZES[i]);
        CHECK(sends == (data == expected));
        CHECK(holds(world, data, expected, size));
        CHECK(stats_of(world).scratch_bytes < MOST_SCRATCH_BYTES);
        if (!sends)
            free(data);
        free(expected);
    }
}

const struct test_case COLLECTIVE_CASES[] = {
    {"reductions", reductions},
    {"movements", movements},
    {"counts", counts},
    {"same-bits", all_ranks_get_the_same_bits},
    {"scratch-stays-small", scratch_stays_small},
    {"many-in-flight", many_in_flight},
    {"work-can-be-polled", work_can_be_polled},
    {"barrier-holds-everyone", barrier_holds_everyone},
    {"byte-broadcast", byte_broadcast},
    {0},
};
