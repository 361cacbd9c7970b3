/* Counts beyond 2^31. It takes 2 GiB for each rank of the world, on each rank. */
#include <stdlib.h>
#include <string.h>

#include "support/rank.h"

#define COUNT (((size_t)1 << 31) + 4099)

/* No power of two, so that a piece which lands 2^31 or 2^32 bytes astray is seen. */
enum {
    STRIPE_BYTES = 1000003
};

/* Stripe s of a shard is all `first + step x s`, so sums of shards are such shards too. */
struct stripes {
    int first;
    int step;
};

static struct stripes stripes_of(int rank)
{
    return (struct stripes){1 + 16 * rank, 7};
}

static struct stripes sum_of_stripes(int ranks)
{
    return (struct stripes){ranks + 8 * ranks * (ranks - 1), 7 * ranks};
}

static void visit(rankfit_group *world, char *shard, struct stripes stripes, bool write)
{
    static char stripe[STRIPE_BYTES];

    for (size_t at = 0; at < COUNT; at += STRIPE_BYTES) {
        size_t bytes = COUNT - at < STRIPE_BYTES ? COUNT - at : STRIPE_BYTES;
        char value = (char)(stripes.first + stripes.step * (at / STRIPE_BYTES));

        if (write) {
            OK(rankfit_buffer_copy(world, shard + at, memset(stripe, value, bytes), bytes, NULL));
            continue;
        }
        OK(rankfit_buffer_copy(world, stripe, shard + at, bytes, NULL));
        if (stripe[0] != value || memcmp(stripe, stripe + 1, bytes - 1) != 0)
            FAIL("the stripe at byte %zu is wrong", at);
    }
}

static void collectives(rankfit_group *world)
{
    const rankfit_dtype dtype = RANKFIT_UINT8;
    int size = rankfit_group_size(world);
    int rank = rankfit_group_rank(world);
    char *all = backend_buffer(world, NULL, size * COUNT);
    char *own = all + rank * COUNT;

    set_context("all-gather");
    visit(world, own, stripes_of(rank), true);
    OK(rankfit_all_gather(world, own, all, COUNT, dtype, NULL, NULL));
    for (int other = 0; other < size; other++)
        visit(world, all + other * COUNT, stripes_of(other), false);

    set_context("all-reduce");
    OK(rankfit_all_reduce(world, own, own, COUNT, dtype, RANKFIT_SUM, NULL, NULL));
    visit(world, own, sum_of_stripes(size), false);

    /* This rank's shard is now that sum here, and as it was gathered on all others. */
    set_context("reduce-scatter");
    struct stripes scattered = {sum_of_stripes(size).first + (size - 1) * stripes_of(rank).first,
                                sum_of_stripes(size).step + (size - 1) * stripes_of(rank).step};

    OK(rankfit_reduce_scatter(world, all, own, COUNT, dtype, RANKFIT_SUM, NULL, NULL));
    visit(world, own, scattered, false);

    set_context("broadcast");
    if (rank == size - 1)
        visit(world, all, stripes_of(5), true);
    OK(rankfit_broadcast(world, all, COUNT, dtype, size - 1, NULL, NULL));
    visit(world, all, stripes_of(5), false);

    set_context("send");
    if (rank == 0 && size > 1)
        OK(rankfit_send(world, all, COUNT, dtype, 1, NULL, NULL));
    if (rank == 1) {
        OK(rankfit_receive(world, own, COUNT, dtype, 0, NULL, NULL));
        visit(world, own, stripes_of(5), false);
    }
    CHECK(stats_of(world).scratch_bytes < 8 << 20);
    rankfit_buffer_free(world, all);
}

/* The second tensor lies beyond 2^31 bytes. */
static void batch(rankfit_group *world)
{
    bool sends = rankfit_group_rank(world) == 0;
    int64_t count = COUNT;
    struct rankfit_tensor tensors[] = {
        {"large", backend_buffer(world, NULL, sends ? COUNT : 0), &count, 1, RANKFIT_UINT8, 0},
        {"behind", &count, .dtype = RANKFIT_INT64},
    };
    rankfit_batch *received;

    OK(rankfit_batch_create(&received));
    if (sends)
        visit(world, tensors[0].data, stripes_of(0), true);
    OK(rankfit_broadcast_batch(world, tensors, 2, RANKFIT_FLOAT32, 0, NULL, received));
    EQUAL(rankfit_batch_tensor(received, 0)->shape[0], COUNT);
    visit(world, rankfit_batch_tensor(received, 0)->data, stripes_of(0), false);
    CHECK(holds(world, rankfit_batch_tensor(received, 1)->data, &count, sizeof(count)));
    rankfit_batch_destroy(received);
    rankfit_buffer_free(world, tensors[0].data);
}

int main(int argc, char **argv)
{
    static const struct test_case CASES[] = {{"collectives", collectives}, {"batch", batch}, {0}};

    return run_cases((const struct test_case *[]){CASES, NULL}, argc, argv);
}
