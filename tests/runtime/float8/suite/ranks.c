/* The sync and the all-gather. */
#include "steps.h"

enum {
    SHARD = 1003
};

/* What an operation handed to the backend. */
struct traffic {
    uint64_t transfers;
    uint64_t bytes;
};

static struct traffic traffic_since(const rankfit_group *group, struct rankfit_stats before)
{
    struct rankfit_stats now = stats_of(group);

    return (struct traffic){now.transfers - before.transfers, now.bytes - before.bytes};
}

/* Checking calls adds transfers, and a group of one may make none. */
static bool traffic_is_plain(const rankfit_group *group)
{
    return !checks_calls() && (rankfit_group_size(group) > 1 || !takes_shortcuts());
}

static float rank_number(const rankfit_group *group)
{
    return (float)rankfit_group_rank(group) + 1;
}

/* The last rank's shard has this amax, and the others' smaller ones. */
static float weight(const rankfit_group *group, int rank, size_t index, float amax)
{
    if (rank == rankfit_group_size(group) - 1 && index == SHARD / 2)
        return -amax;
    return (float)((index * 7 + (size_t)rank * 131) % 257) / 300 * (isfinite(amax) ? amax : 1);
}

/* Checks every code and the count of transfers, and returns the scale. */
static float gather_as(rankfit_group *group, scaling *used, float amax, rankfit_dtype dtype,
                       uint64_t transfers, bool asynchronous)
{
    size_t count = (size_t)SHARD * rankfit_group_size(group);
    float chosen;
    uint8_t *codes = backend_buffer(group, NULL, count), *expected = host_buffer(count);
    float *scale = backend_buffer(group, NULL, sizeof(*scale));
    rankfit_stream stream = stream_create(group);
    struct rankfit_stats before;
    rankfit_work *work = NULL;
    void *narrowed = host_buffer(SHARD * sizeof(float));
    void *shard;

    for (size_t i = 0; i < SHARD; i++)
        set_value(narrowed, i, dtype, weight(group, rankfit_group_rank(group), i, amax));
    shard = backend_buffer(group, narrowed, SHARD * rankfit_dtype_size(dtype));
    before = stats_of(group);
    OK(rankfit_float8_all_gather(group, used, shard, codes, SHARD, dtype, scale, stream,
                                 asynchronous ? &work : NULL));
    OK(rankfit_wait(work));
    if (traffic_is_plain(group)) {
        EQUAL(traffic_since(group, before).transfers, transfers);
        EQUAL(traffic_since(group, before).bytes, count + (transfers - 1) * 8);
    }
    chosen = fetched_float(group, scale);
    for (size_t i = 0; i < count; i++)
        expected[i] = nearest_code(
            rounded_to(dtype, weight(group, (int)(i / SHARD), i % SHARD, amax)) * chosen, E4M3);
    CHECK(holds(group, codes, expected, count));
    stream_destroy(stream);
    rankfit_buffer_free(group, shard);
    rankfit_buffer_free(group, scale);
    rankfit_buffer_free(group, codes);
    free(narrowed);
    free(expected);
    return chosen;
}

static float gather_with(rankfit_group *group, scaling *used, float amax, uint64_t transfers)
{
    return gather_as(group, used, amax, RANKFIT_FLOAT32, transfers, false);
}

/* More of them than one kernel takes, and each has its largest amax on another rank. */
static void one_all_reduce_syncs_all(rankfit_group *world)
{
    enum {
        COUNT = 300
    };
    int size = rankfit_group_size(world);
    scaling *used[COUNT];
    struct rankfit_stats before;
    rankfit_work *work;

    for (int i = 0; i < COUNT; i++) {
        used[i] = i % 3 ? new_plain(world, 1 + i % 5) : new_dynamic(world, E5M2);
        observe_with(world, used[i], i % size == rankfit_group_rank(world) ? (float)i + 1 : 0.5F);
    }
    OK(rankfit_float8_sync(world, used, 1, NULL, NULL));
    before = stats_of(world);
    OK(rankfit_float8_sync(world, used, COUNT, NULL, &work));
    OK(rankfit_wait(work));
    if (traffic_is_plain(world))
        EQUAL(traffic_since(world, before).transfers, 1);
    for (int i = 0; i < COUNT; i++) {
        HISTORY(used[i], (float)i + 1);
        rankfit_float8_scaling_destroy(used[i]);
    }
    OK(rankfit_float8_sync(world, NULL, 0, NULL, &work));
    OK(rankfit_wait(work));
}

static void nonfinite_on_one_rank_counts_on_all(rankfit_group *world)
{
    int size = rankfit_group_size(world);
    scaling *used = new_plain(world, 2);

    cast_with(world, used, rank_number(world));
    sync_over(world, used);
    for (int turn = 0; turn < 2 * size; turn++) {
        float bad = turn % 2 ? NAN : INFINITY;

        cast_with(world, used, turn / 2 == rankfit_group_rank(world) ? bad : 100);
        sync_over(world, used);
    }
    HISTORY(used, (float)size);
    EQUAL(scaling_stats(used).nonfinite, 2 * size);
    SAME(cast_with(world, used, 1), 448.0 / size);
    rankfit_float8_scaling_destroy(used);
}

static void sync_gives_one_scale_whatever_came_before(rankfit_group *world)
{
    int size = rankfit_group_size(world);
    scaling *used = new_plain(world, 3);

    step_with(world, used, 100 * rank_number(world));
    step_with(world, used, 10 * rank_number(world));
    sync_over(world, used);
    SAME(scaling_stats(used).scale, 4.48 / size);
    for (int step = 0; step < 3; step++) {
        static const double SCALES[] = {4.48, 44.8, 448};

        if (rankfit_group_rank(world) == size - 1)
            cast_with(world, used, (float)size);
        sync_over(world, used);
        SAME(scaling_stats(used).scale, SCALES[step] / size);
    }
    rankfit_float8_scaling_destroy(used);
}

static void delayed_all_gather_is_one_transfer(rankfit_group *world)
{
    for (size_t t = 0; t < COUNT_OF(VALUE_TYPES); t++) {
        static const float AMAX[] = {2, 8, 1, 1, 1}, SCALES[] = {224, 224, 56, 56, 448};
        scaling *used = new_plain(world, 2);

        sync_over(world, used);
        for (size_t step = 0; step < COUNT_OF(AMAX); step++) {
            SAME(gather_as(world, used, AMAX[step], VALUE_TYPES[t], step ? 1 : 2, (step + t) % 2),
                 SCALES[step]);
            sync_over(world, used);
        }
        rankfit_float8_scaling_destroy(used);
    }
}

static void all_gather_sends_a_quarter(rankfit_group *world)
{
    size_t count = (size_t)SHARD * rankfit_group_size(world);
    float *whole = backend_buffer(world, NULL, count * sizeof(*whole));
    scaling *used = new_dynamic(world, E4M3);
    struct rankfit_stats before = stats_of(world);
    uint64_t plain_bytes;

    OK(rankfit_all_gather(world, whole + (size_t)SHARD * rankfit_group_rank(world), whole, SHARD,
                          RANKFIT_FLOAT32, NULL, NULL));
    plain_bytes = traffic_since(world, before).bytes;
    observe_with(world, used, rankfit_group_rank(world) == 0 ? 4 : 1);
    sync_over(world, used);
    before = stats_of(world);
    SAME(gather_with(world, used, 4, 1), 112);
    if (traffic_is_plain(world))
        EQUAL(4 * traffic_since(world, before).bytes, plain_bytes);
    rankfit_float8_scaling_destroy(used);
    rankfit_buffer_free(world, whole);
}

static void dynamic_all_gather_settles_its_scale(rankfit_group *world)
{
    scaling *used = new_dynamic(world, E4M3);

    SAME(gather_with(world, used, 8, 2), 56);
    sync_over(world, used);
    SAME(gather_as(world, used, 2, RANKFIT_BFLOAT16, 2, true), 224);
    SAME(gather_with(world, used, NAN, 2), 224);
    EQUAL(scaling_stats(used).nonfinite, 1);
    rankfit_float8_scaling_destroy(used);
}

static void all_gather_after_separate_histories(rankfit_group *world)
{
    int size = rankfit_group_size(world);
    scaling *used = new_plain(world, 4);
    void *state;
    size_t bytes;

    observe_with(world, used, rank_number(world));
    OK(rankfit_float8_sync_alone(&used, 1, NULL));
    OK(rankfit_float8_save(used, &state, &bytes, NULL));
    SAME(gather_with(world, used, 1, 2), 448.0 / size);
    sync_over(world, used);
    SAME(gather_with(world, used, 1, 1), 448.0 / size);
    OK(rankfit_float8_load(used, state, bytes, NULL));
    SAME(gather_with(world, used, 1, 2), 448.0 / size);
    free(state);
    rankfit_float8_scaling_destroy(used);
}

/* The ranks of one parity, from the highest down. */
static rankfit_group *half_of(rankfit_group *world)
{
    rankfit_group *mine = NULL;

    for (int parity = 0; parity < 2 && parity < rankfit_group_size(world); parity++) {
        int ranks[16], count = 0;
        rankfit_group *half;

        for (int rank = rankfit_group_size(world) - 1 - parity; rank >= 0; rank -= 2)
            ranks[count++] = rank;
        OK(rankfit_subgroup(world, ranks, count, "half", &half));
        mine = half ? half : mine;
    }
    return mine;
}

static void all_gather_in_another_group_than_the_sync(rankfit_group *world)
{
    int size = rankfit_group_size(world);
    bool with_last = (size - rankfit_group_rank(world)) % 2;
    rankfit_group *half = half_of(world);
    scaling *used = new_plain(world, 1);

    observe_with(world, used, with_last ? 8 : 2);
    sync_over(half, used);
    SAME(gather_with(half, used, 1, 1), with_last ? 56 : 224);
    SAME(gather_with(world, used, 4, size > 1 ? 2 : 1), 56);
    sync_over(world, used);
    SAME(gather_with(half, used, 1, 1), 112);
    rankfit_float8_scaling_destroy(used);
    rankfit_group_destroy(half);
}

static void all_gather_with_no_finite_amax(rankfit_group *world)
{
    scaling *used = new_plain(world, 2);
    float *scale = backend_buffer(world, NULL, sizeof(*scale));

    OK(rankfit_float8_all_gather(world, used, NULL, NULL, 0, RANKFIT_FLOAT32, scale, NULL, NULL));
    SAME(fetched_float(world, scale), 1);
    SAME(gather_with(world, used, NAN, 2), 1);
    sync_over(world, used);
    SAME(gather_with(world, used, 2, 1), 1);
    sync_over(world, used);
    SAME(gather_with(world, used, 2, 1), 224);
    rankfit_buffer_free(world, scale);
    rankfit_float8_scaling_destroy(used);
}

const struct test_case RANK_CASES[] = {
    {"one-all-reduce-syncs-all", one_all_reduce_syncs_all},
    {"nonfinite-on-one-rank-counts-on-all", nonfinite_on_one_rank_counts_on_all},
    {"sync-gives-one-scale-whatever-came-before", sync_gives_one_scale_whatever_came_before},
    {"delayed-all-gather-is-one-transfer", delayed_all_gather_is_one_transfer},
    {"all-gather-sends-a-quarter", all_gather_sends_a_quarter},
    {"dynamic-all-gather-settles-its-scale", dynamic_all_gather_settles_its_scale},
    {"all-gather-after-separate-histories", all_gather_after_separate_histories},
    {"all-gather-in-another-group-than-the-sync", all_gather_in_another_group_than_the_sync},
    {"all-gather-with-no-finite-amax", all_gather_with_no_finite_amax},
    {NULL, NULL},
};
