/* rankfit_loss_weights() and rankfit_domino_forward() on every rank of a world, on either backend.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>
#endif

#include "../support/rank.h"

enum {
    COUNT = 1000,
    BYTES = COUNT * sizeof(float),
    MOST_PACKS = 3,
    STAGES = 5
};

/* Rank r has r labels in one microstep, and none in another. */
static void weights_add_up_over_the_ranks_with_one_all_reduce(rankfit_group *world)
{
    int rank = rankfit_group_rank(world), size = rankfit_group_size(world);
    int64_t labels[64] = {0}, none[] = {RANKFIT_IGNORED_LABEL};
    float weights[64], unused[] = {1};
    const struct rankfit_forward microsteps[] = {
        {rank, NULL, labels, NULL, NULL, weights, (int32_t[]){0, rank}, 2, 0},
        {1, NULL, none, NULL, NULL, unused, (int32_t[]){0, 1}, 2, 0},
    };
    uint64_t before = stats_of(world).transfers;

    CHECK(size <= 64);
    OK(rankfit_loss_weights(world, microsteps, 2, RANKFIT_WEIGH_TOKEN, NULL));
    CHECK(checks_calls() || stats_of(world).transfers - before == (size > 1 || !takes_shortcuts()));
    CHECK(unused[0] == 0);
    for (int i = 0; i < rank; i++)
        CHECK(weights[i] == (float)(2.0 / (size * (size - 1))));
}

/* Queued like a kernel, which the host does not wait for. */
static void copy_on(const rankfit_group *world, rankfit_stream stream, float *to, const float *from,
                    size_t count)
{
#ifdef HAVE_CUDA
    if (on_gpu(world)) {
        CHECK(!cudaMemcpyAsync(to, from, count * sizeof(float), cudaMemcpyDefault, stream));
        return;
    }
#endif
    (void)world, (void)stream;
    memcpy(to, from, count * sizeof(float));
}

struct packs {
    rankfit_group *world;
    rankfit_group *idle; /* to wait for a stream without waiting for the collective */
    void *gate;          /* a folder that holds ranks back while it is there */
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
    size_t distance = 1 + (size_t)rankfit_group_rank(packs->world) * 7;

    if (++packs->computed == packs->fail_at)
        return RANKFIT_ERROR_MEMORY;
    copy_on(packs->world, stream, to, from + distance, COUNT - distance);
    copy_on(packs->world, stream, to + COUNT - distance, from, distance);
    packs->values[pack] = to;
    packs->spare[pack] = from;
    return RANKFIT_OK;
}

static rankfit_status sum(void *context, size_t pack, rankfit_stream stream, rankfit_work **work)
{
    struct packs *packs = context;
    rankfit_status status =
        rankfit_all_reduce(packs->world, packs->values[pack], packs->values[pack], COUNT,
                           RANKFIT_FLOAT32, RANKFIT_SUM, stream, work);

    packs->latest = work ? *work : NULL;
    return status;
}

static struct packs make_packs(rankfit_group *world)
{
    struct packs packs = {.world = world};
    int rank = rankfit_group_rank(world);
    float values[COUNT];

    for (int pack = 0; pack < MOST_PACKS; pack++) {
        for (int i = 0; i < COUNT; i++)
            values[i] = sinf((float)(i + COUNT * (pack + MOST_PACKS * rank)));
        packs.values[pack] = backend_buffer(world, values, BYTES);
        packs.spare[pack] = backend_buffer(world, NULL, BYTES);
    }
    return packs;
}

static void read_and_free(struct packs *packs, uint32_t bits[MOST_PACKS][COUNT])
{
    for (int pack = 0; pack < MOST_PACKS; pack++) {
        OK(rankfit_buffer_copy(packs->world, bits[pack], packs->values[pack], BYTES, NULL));
        rankfit_buffer_free(packs->world, packs->values[pack]);
        rankfit_buffer_free(packs->world, packs->spare[pack]);
    }
}

static void compare_with_serial(rankfit_group *world, size_t pack_count)
{
    static uint32_t serial[MOST_PACKS][COUNT], interleaved[MOST_PACKS][COUNT];
    struct packs packs = make_packs(world);
    const struct rankfit_stage stages[STAGES] = {{rotate, sum, &packs},
                                                 {rotate, sum, &packs},
                                                 {rotate, NULL, &packs},
                                                 {rotate, sum, &packs},
                                                 {rotate, sum, &packs}};

    for (size_t pack = 0; pack < pack_count; pack++) {
        for (int i = 0; i < STAGES; i++) {
            OK(rotate(&packs, pack, NULL));
            CHECK(!stages[i].communicate || !sum(&packs, pack, NULL, NULL));
        }
    }
    read_and_free(&packs, serial);
    packs = make_packs(world);
    OK(rankfit_domino_forward(world, stages, STAGES, pack_count, NULL));
    read_and_free(&packs, interleaved);
    CHECK(memcmp(serial, interleaved, sizeof(serial)) == 0);
}

static void results_are_those_of_one_pack_after_another(rankfit_group *world)
{
    for (size_t packs = 0; packs <= MOST_PACKS; packs++)
        compare_with_serial(world, packs);
}

/* The others start pack 0 only when rank 0 has been through the compute of pack 1, to its end on
 * the device. A schedule without overlap would never get there. */
static rankfit_status compute_in_step(void *context, size_t pack, rankfit_stream stream)
{
    struct packs *packs = context;
    int rank = rankfit_group_rank(packs->world);
    float first;

    while (rank != 0 && access(packs->gate, F_OK) == 0)
        sleep_seconds(0.005);
    OK(rotate(packs, pack, stream));
    if (rank == 0 && pack == 1) {
        OK(rankfit_buffer_copy(packs->idle, &first, packs->values[pack], sizeof(first), stream));
        CHECK(!rankfit_work_done(packs->latest));
        CHECK(rmdir(packs->gate) == 0);
    }
    return RANKFIT_OK;
}

/* It needs several ranks on one machine. */
static void a_collective_is_in_flight_during_the_next_compute(rankfit_group *world)
{
    static uint32_t bits[MOST_PACKS][COUNT];
    struct packs packs = make_packs(world);
    char gate[] = "/tmp/rankfit-gate-XXXXXX";
    size_t size = sizeof(gate);

    packs.gate = rankfit_group_rank(world) == 0 ? mkdtemp(gate) : NULL;
    OK(rankfit_broadcast_bytes(world, &packs.gate, &size, 0));
    packs.idle = copy_of(world, "idle");
    OK(rankfit_domino_forward(world, &(struct rankfit_stage){compute_in_step, sum, &packs}, 1, 2,
                              NULL));
    read_and_free(&packs, bits);
    rankfit_group_destroy(packs.idle);
    if (packs.gate != gate)
        free(packs.gate);
}

static void a_stage_that_fails_ends_the_pass_and_leaves_the_group_usable(rankfit_group *world)
{
    static uint32_t bits[MOST_PACKS][COUNT];
    struct packs packs = make_packs(world);
    const struct rankfit_stage stages[] = {{rotate, sum, &packs}, {rotate, sum, &packs}, {0}};

    packs.fail_at = 3;
    CHECK(rankfit_domino_forward(world, stages, 3, 2, NULL) == RANKFIT_ERROR_ARGUMENT);
    CHECK(strstr(rankfit_last_error(), "stage 2 has no compute function") && !packs.computed);
    CHECK(rankfit_domino_forward(NULL, stages, 2, 2, NULL) == RANKFIT_ERROR_NOT_MEMBER);
    CHECK(rankfit_domino_forward(world, stages, 2, 2, NULL) == RANKFIT_ERROR_MEMORY);
    CHECK(packs.computed == 3 && !rankfit_barrier(world, NULL, NULL));
    read_and_free(&packs, bits);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        {"weights", weights_add_up_over_the_ranks_with_one_all_reduce},
        {"results", results_are_those_of_one_pack_after_another},
        {"failure", a_stage_that_fails_ends_the_pass_and_leaves_the_group_usable},
        {"overlap", a_collective_is_in_flight_during_the_next_compute},
        {0},
    };

    return run_cases((const struct test_case *[]){cases, NULL}, argc, argv);
}
