/* rankfit_loss_weights() and rankfit_domino_forward() on every rank of a world, on either backend.
 */
#include <math.h>
#include <rankfit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef WITH_CUDA
#include <cuda_runtime_api.h>
#endif

#define REQUIRE(condition) require(condition, #condition, __LINE__)

enum {
    COUNT = 1000,
    BYTES = COUNT * sizeof(float),
    MOST_PACKS = 3,
    STAGES = 5
};

static rankfit_group *world;
static int rank, size;

static void require(bool holds, const char *text, int line)
{
    if (holds)
        return;
    fprintf(stderr, "rank %d, line %d: %s (%s)\n", rank, line, text, rankfit_last_error());
    exit(1);
}

static uint64_t transfers(void)
{
    struct rankfit_stats stats = {.size = sizeof(stats)};

    REQUIRE(!rankfit_group_stats(world, &stats));
    return stats.transfers;
}

/* Rank r has r labels in one microstep, and none in another. */
static void weights_add_up_over_the_ranks_with_one_all_reduce(void)
{
    int64_t labels[64] = {0}, none[] = {RANKFIT_IGNORED_LABEL};
    float weights[64], unused[] = {1};
    const struct rankfit_forward microsteps[] = {
        {rank, NULL, labels, NULL, NULL, weights, (int32_t[]){0, rank}, 2, 0},
        {1, NULL, none, NULL, NULL, unused, (int32_t[]){0, 1}, 2, 0},
    };
    uint64_t before = transfers();

    REQUIRE(!rankfit_loss_weights(world, microsteps, 2, RANKFIT_WEIGH_TOKEN, NULL));
    REQUIRE(transfers() - before == (size > 1));
    REQUIRE(unused[0] == 0);
    for (int i = 0; i < rank; i++)
        REQUIRE(weights[i] == (float)(2.0 / (size * (size - 1))));
}

/* Queued like a kernel, which the host does not wait for. */
static void copy_on(rankfit_stream stream, float *to, const float *from, size_t count)
{
#ifdef WITH_CUDA
    if (rankfit_group_device(world) >= 0) {
        REQUIRE(!cudaMemcpyAsync(to, from, count * sizeof(float), cudaMemcpyDefault, stream));
        return;
    }
#endif
    (void)stream;
    memcpy(to, from, count * sizeof(float));
}

struct packs {
    float *values[MOST_PACKS];
    float *spare[MOST_PACKS];
    rankfit_work *latest;
    size_t computed;
    size_t fail_at;
};

/* By another distance on each rank, so that a sum that comes too early or too late shows. */
static rankfit_status rotate(void *context, size_t pack, rankfit_stream stream)
{
    struct packs *packs = context;
    float *from = packs->values[pack], *to = packs->spare[pack];
    size_t distance = 1 + (size_t)rank * 7;

    if (++packs->computed == packs->fail_at)
        return RANKFIT_ERROR_MEMORY;
    copy_on(stream, to, from + distance, COUNT - distance);
    copy_on(stream, to + COUNT - distance, from, distance);
    packs->values[pack] = to;
    packs->spare[pack] = from;
    return RANKFIT_OK;
}

static rankfit_status sum(void *context, size_t pack, rankfit_stream stream, rankfit_work **work)
{
    struct packs *packs = context;
    rankfit_status status = rankfit_all_reduce(world, packs->values[pack], packs->values[pack],
                                               COUNT, RANKFIT_FLOAT32, RANKFIT_SUM, stream, work);

    packs->latest = work ? *work : NULL;
    return status;
}

static struct packs make_packs(void)
{
    struct packs packs = {0};
    float values[COUNT];

    for (int pack = 0; pack < MOST_PACKS; pack++) {
        for (int i = 0; i < COUNT; i++)
            values[i] = sinf((float)(i + COUNT * (pack + MOST_PACKS * rank)));
        REQUIRE(!rankfit_buffer_alloc(world, BYTES, (void **)&packs.values[pack]));
        REQUIRE(!rankfit_buffer_alloc(world, BYTES, (void **)&packs.spare[pack]));
        REQUIRE(!rankfit_buffer_copy(world, packs.values[pack], values, BYTES, NULL));
    }
    return packs;
}

static void read_and_free(struct packs *packs, uint32_t bits[MOST_PACKS][COUNT])
{
    for (int pack = 0; pack < MOST_PACKS; pack++) {
        REQUIRE(!rankfit_buffer_copy(world, bits[pack], packs->values[pack], BYTES, NULL));
        rankfit_buffer_free(world, packs->values[pack]);
        rankfit_buffer_free(world, packs->spare[pack]);
    }
}

static void results_are_those_of_one_pack_after_another(size_t pack_count)
{
    static uint32_t serial[MOST_PACKS][COUNT], interleaved[MOST_PACKS][COUNT];
    struct packs packs = make_packs();
    const struct rankfit_stage stages[STAGES] = {{rotate, sum, &packs},
                                                 {rotate, sum, &packs},
                                                 {rotate, NULL, &packs},
                                                 {rotate, sum, &packs},
                                                 {rotate, sum, &packs}};

    for (size_t pack = 0; pack < pack_count; pack++) {
        for (int i = 0; i < STAGES; i++) {
            REQUIRE(!rotate(&packs, pack, NULL));
            REQUIRE(!stages[i].communicate || !sum(&packs, pack, NULL, NULL));
        }
    }
    read_and_free(&packs, serial);
    packs = make_packs();
    REQUIRE(!rankfit_domino_forward(world, stages, STAGES, pack_count, NULL));
    read_and_free(&packs, interleaved);
    REQUIRE(memcmp(serial, interleaved, sizeof(serial)) == 0);
}

static rankfit_group *signals;

/* The others start pack 0 only when rank 0 has been through the compute of pack 1, to its end on the
 * device. A schedule without overlap would never get there. */
static rankfit_status compute_in_step(void *context, size_t pack, rankfit_stream stream)
{
    struct packs *packs = context;
    float first;

    if (rank == 0 && pack == 1) {
        REQUIRE(!rotate(packs, pack, stream));
        REQUIRE(!rankfit_buffer_copy(signals, &first, packs->values[pack], sizeof(first), stream));
        REQUIRE(!rankfit_work_done(packs->latest));
        return rankfit_barrier(signals, stream, NULL);
    }
    REQUIRE(rank == 0 || pack == 1 || !rankfit_barrier(signals, stream, NULL));
    return rotate(packs, pack, stream);
}

static void a_collective_is_in_flight_during_the_next_compute(void)
{
    static uint32_t bits[MOST_PACKS][COUNT];
    struct packs packs = make_packs();
    int everyone[64];

    for (int i = 0; i < size; i++)
        everyone[i] = i;
    REQUIRE(!rankfit_subgroup(world, everyone, size, "signals", &signals));
    REQUIRE(!rankfit_domino_forward(world, &(struct rankfit_stage){compute_in_step, sum, &packs}, 1,
                                    2, NULL));
    read_and_free(&packs, bits);
    rankfit_group_destroy(signals);
}

static void a_stage_that_fails_ends_the_pass_and_leaves_the_group_usable(void)
{
    static uint32_t bits[MOST_PACKS][COUNT];
    struct packs packs = make_packs();
    const struct rankfit_stage stages[] = {{rotate, sum, &packs}, {rotate, sum, &packs}, {0}};

    packs.fail_at = 3;
    REQUIRE(rankfit_domino_forward(world, stages, 3, 2, NULL) == RANKFIT_ERROR_ARGUMENT);
    REQUIRE(strstr(rankfit_last_error(), "stage 2 has no compute function") && !packs.computed);
    REQUIRE(rankfit_domino_forward(NULL, stages, 2, 2, NULL) == RANKFIT_ERROR_NOT_MEMBER);
    REQUIRE(rankfit_domino_forward(world, stages, 2, 2, NULL) == RANKFIT_ERROR_MEMORY);
    REQUIRE(packs.computed == 3 && !rankfit_barrier(world, NULL, NULL));
    read_and_free(&packs, bits);
}

int main(int argc, char **argv)
{
    struct rankfit_options options = RANKFIT_OPTIONS_INIT;
    /* The checking mode makes asynchronous calls wait, and real NCCL may hang on two collectives that
     * the ranks start in different orders, as this test does. */
    bool out_of_order = argc > 1 && strcmp(argv[1], "--out-of-order") == 0;

    options.timeout_seconds = 100;
    REQUIRE(!rankfit_init(&options, &world));
    rank = rankfit_group_rank(world);
    size = rankfit_group_size(world);
    REQUIRE(size <= 64);
    weights_add_up_over_the_ranks_with_one_all_reduce();
    for (size_t packs = 0; packs <= MOST_PACKS; packs++)
        results_are_those_of_one_pack_after_another(packs);
    if (out_of_order && size > 1)
        a_collective_is_in_flight_during_the_next_compute();
    a_stage_that_fails_ends_the_pass_and_leaves_the_group_usable();
    rankfit_finalize(world);
    return 0;
}
