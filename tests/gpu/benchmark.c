/* usage: benchmark LARGEST_BYTES
 * Times librankfit beside bare NCCL, in turns, in the same processes and on the same buffers. */
#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>

#include "../runtime/support/rank.h"

enum {
    TURNS = 5,
    MOST_CALLS = 100,
    BYTES_PER_TURN = 512 << 20
};

#define TARGET 1.02

enum collective {
    ALL_REDUCE,
    BROADCAST,
    ALL_GATHER
};

struct bench {
    rankfit_group *world;
    ncclComm_t comm;
    cudaStream_t stream;
    void *input;
    void *output;
    enum collective collective;
    size_t count; /* float32 for each rank */
    bool queued;  /* all calls are started before any is waited for */
};

static rankfit_status call_rankfit(const struct bench *bench, rankfit_work **work)
{
    if (bench->collective == ALL_REDUCE)
        return rankfit_all_reduce(bench->world, bench->input, bench->output, bench->count,
                                  RANKFIT_FLOAT32, RANKFIT_SUM, bench->stream, work);
    if (bench->collective == BROADCAST)
        return rankfit_broadcast(bench->world, bench->output, bench->count, RANKFIT_FLOAT32, 0,
                                 bench->stream, work);
    return rankfit_all_gather(bench->world, bench->input, bench->output, bench->count,
                              RANKFIT_FLOAT32, bench->stream, work);
}

static ncclResult_t call_nccl(const struct bench *bench)
{
    if (bench->collective == ALL_REDUCE)
        return ncclAllReduce(bench->input, bench->output, bench->count, ncclFloat32, ncclSum,
                             bench->comm, bench->stream);
    if (bench->collective == BROADCAST)
        return ncclBroadcast(bench->output, bench->output, bench->count, ncclFloat32, 0,
                             bench->comm, bench->stream);
    return ncclAllGather(bench->input, bench->output, bench->count, ncclFloat32, bench->comm,
                         bench->stream);
}

static void run_rankfit(const struct bench *bench, size_t calls)
{
    rankfit_work *works[MOST_CALLS] = {0};

    for (size_t i = 0; i < calls; i++)
        OK(call_rankfit(bench, bench->queued ? &works[i] : NULL));
    for (size_t i = 0; i < calls; i++)
        OK(rankfit_wait(works[i]));
}

static void run_nccl(const struct bench *bench, size_t calls)
{
    for (size_t i = 0; i < calls; i++) {
        EQUAL(call_nccl(bench), ncclSuccess);
        if (!bench->queued || i + 1 == calls)
            EQUAL(cudaStreamSynchronize(bench->stream), cudaSuccess);
    }
}

/* Microseconds for each call, on the slowest rank. */
static double time_calls(const struct bench *bench, void (*run)(const struct bench *, size_t))
{
    size_t calls = BYTES_PER_TURN / (bench->count * sizeof(float)) + 1;
    double time;

    calls = calls < MOST_CALLS ? calls : MOST_CALLS;
    run(bench, 1);
    OK(rankfit_barrier(bench->world, bench->stream, NULL));
    time = seconds_now();
    run(bench, calls);
    time = (seconds_now() - time) * 1e6 / (double)calls;
    OK(rankfit_buffer_copy(bench->world, bench->output, &time, sizeof(time), NULL));
    OK(rankfit_all_reduce(bench->world, bench->output, bench->output, 1, RANKFIT_FLOAT64,
                          RANKFIT_MAX, NULL, NULL));
    OK(rankfit_buffer_copy(bench->world, &time, bench->output, sizeof(time), NULL));
    return time;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double times[TURNS])
{
    qsort(times, TURNS, sizeof(*times), compare_times);
    return times[TURNS / 2];
}

static void compare(const struct bench *bench)
{
    static const char *const NAMES[] = {"all-reduce", "broadcast", "all-gather"};
    double ours[TURNS];
    double bare[TURNS];
    double ratio;

    for (int turn = 0; turn < TURNS; turn++) {
        ours[turn] = time_calls(bench, run_rankfit);
        bare[turn] = time_calls(bench, run_nccl);
    }
    ratio = median(ours) / median(bare);
    if (rankfit_group_rank(bench->world) == 0)
        printf("| %s, %s | %zu | %.1f | %.1f | %.2f%s |\n", NAMES[bench->collective],
               bench->queued ? "queued" : "blocking", bench->count * sizeof(float), median(ours),
               median(bare), ratio, ratio > TARGET ? " missed" : "");
}

/* A blocking communicator, as most programs make. */
static ncclComm_t bare_communicator(rankfit_group *world)
{
    ncclUniqueId id;
    ncclComm_t comm;
    void *shared = &id;
    size_t size = sizeof(id);

    if (rankfit_group_rank(world) == 0)
        EQUAL(ncclGetUniqueId(&id), ncclSuccess);
    OK(rankfit_broadcast_bytes(world, &shared, &size, 0));
    EQUAL(ncclCommInitRankConfig(&comm, rankfit_group_size(world), *(ncclUniqueId *)shared,
                                 rankfit_group_rank(world), NULL),
          ncclSuccess);
    if (shared != &id)
        free(shared);
    return comm;
}

int main(int argc, char **argv)
{
    size_t largest = argc == 2 ? strtoull(argv[1], NULL, 10) : 0;
    struct bench bench = {.world = join_world(RANKFIT_NO_SHORTCUTS)};
    void *zeros = host_buffer(largest);
    int version;

    CHECK(largest >= sizeof(double));
    bench.comm = bare_communicator(bench.world);
    bench.stream = stream_create(bench.world);
    bench.input = backend_buffer(bench.world, zeros, largest);
    bench.output = backend_buffer(bench.world, NULL, largest * rankfit_group_size(bench.world));
    EQUAL(ncclGetVersion(&version), ncclSuccess);
    if (rankfit_group_rank(bench.world) == 0)
        printf("%d ranks, NCCL version %d, from C, median of %d turns\n\n"
               "| collective | bytes a rank | rankfit, us | NCCL, us | ratio, target %g |\n"
               "|---|--:|--:|--:|--:|\n",
               rankfit_group_size(bench.world), version, TURNS, TARGET);
    for (int row = 0; row < 2 * (ALL_GATHER + 1); row++) {
        bench.collective = row / 2;
        bench.queued = row % 2;
        for (bench.count = 1; bench.count * sizeof(float) <= largest; bench.count *= 16)
            compare(&bench);
    }
    EQUAL(ncclCommDestroy(bench.comm), ncclSuccess);
    rankfit_buffer_free(bench.world, bench.input);
    rankfit_buffer_free(bench.world, bench.output);
    stream_destroy(bench.stream);
    rankfit_finalize(bench.world);
    free(zeros);
    return 0;
}
