/* Bad input is refused, sends nothing, and leaves a scaling as it was. */
#include "steps.h"

#define REFUSED(call, text) FAILS(call, RANKFIT_ERROR_ARGUMENT, text)

typedef struct rankfit_float8_delayed_config config;

/* Programs that are already built count on these. */
_Static_assert(sizeof(config) == sizeof(size_t) + 16 &&
                   offsetof(config, history_len) == sizeof(size_t) &&
                   offsetof(config, scale_fn) == sizeof(size_t) + 4 &&
                   offsetof(config, margin) == sizeof(size_t) + 8 && RANKFIT_FLOAT8_MAX == 0 &&
                   RANKFIT_FLOAT8_MOST_RECENT == 1,
               "the configuration's layout");

static void bad_configurations(rankfit_group *world)
{
    static const struct {
        config given;
        const char *says;
    } ROWS[] = {
        {{0, 16, RANKFIT_FLOAT8_MAX, 0, 0}, "start from RANKFIT_FLOAT8_DELAYED_CONFIG_INIT"},
        {{sizeof(config), 0, RANKFIT_FLOAT8_MAX, 0, 0}, "history_len is 0; give 1 to 65536"},
        {{sizeof(config), 65537, RANKFIT_FLOAT8_MAX, 0, 0}, "history_len is 65537"},
        {{sizeof(config), 16, 2, 0, 0}, "scale_fn is 2"},
        {{sizeof(config), 16, RANKFIT_FLOAT8_MAX, -1, 0}, "margin is -1; give 0 to 32"},
        {{sizeof(config), 16, RANKFIT_FLOAT8_MAX, 33, 0}, "margin is 33"},
        {{sizeof(config), 16, RANKFIT_FLOAT8_MAX, 0, 1}, "flags is 0x1"},
    };
    int device = rankfit_group_device(world);
    scaling *longest = new_plain(world, RANKFIT_FLOAT8_MAX_HISTORY_LEN), *made;

    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        made = longest;
        REFUSED(rankfit_float8_delayed_create(&ROWS[i].given, E4M3, device, &made), ROWS[i].says);
        CHECK(!made);
    }
    REFUSED(rankfit_float8_dynamic_create(RANKFIT_UINT8, device, &made), "the format is uint8");
    REFUSED(rankfit_float8_dynamic_create(E4M3, -2, &made), "the device is -2");
    REFUSED(rankfit_float8_dynamic_create(E4M3, device, NULL), "`scaling` is NULL");
    step_with(world, longest, 2);
    HISTORY(longest, 2);
    rankfit_float8_scaling_destroy(longest);
    rankfit_float8_scaling_destroy(NULL);
}

static void bad_buffers(rankfit_group *world)
{
    const rankfit_dtype wide = RANKFIT_FLOAT32;
    int device = rankfit_group_device(world);
    float *values = backend_buffer(world, (float[4]){100}, 4 * sizeof(*values));
    uint8_t *codes = backend_buffer(world, NULL, 64);
    float *scale = backend_buffer(world, &(float){1}, sizeof(*scale));
    scaling *used = new_plain(world, 2);
    uint64_t transfers = stats_of(world).transfers;
    rankfit_work *work = (void *)codes;

    REFUSED(rankfit_float8_cast(NULL, values, codes, 4, wide, scale, NULL), "scaling is NULL");
    REFUSED(rankfit_float8_cast(used, NULL, codes, 4, wide, scale, NULL), "`values` is NULL");
    REFUSED(rankfit_float8_cast(used, values, NULL, 4, wide, scale, NULL), "`codes` is NULL");
    REFUSED(rankfit_float8_cast(used, values, codes, 4, wide, NULL, NULL), "`scale` is NULL");
    REFUSED(rankfit_float8_cast(used, values, codes, 2, RANKFIT_FLOAT64, scale, NULL),
            "float8 cast: the values are float64; use float32, float16 or bfloat16");
    REFUSED(rankfit_float8_cast(used, codes + 1, codes + 32, 4, wide, scale, NULL), "not aligned");
    REFUSED(rankfit_float8_cast(used, values, (uint8_t *)values + 15, 4, wide, scale, NULL),
            "`values` and `codes` overlap");
    REFUSED(rankfit_float8_cast(used, values, codes, SIZE_MAX / 2, wide, scale, NULL),
            "larger than any memory");
    REFUSED(rankfit_float8_observe(used, values, 4, RANKFIT_INT32, NULL), "the values are int32");
    REFUSED(rankfit_float8_observe(used, NULL, 4, wide, NULL), "`values` is NULL");
    REFUSED(rankfit_float8_amax(device, values, 4, wide, values, NULL), "`amax` overlap");
    REFUSED(rankfit_float8_encode(device, values, codes, 4, E4M3, wide, scale, NULL),
            "the format is float32");
    REFUSED(rankfit_float8_decode(device, codes, NULL, 4, wide, E5M2, scale, NULL), "is NULL");
    REFUSED(rankfit_float8_all_gather(world, used, values, NULL, 4, wide, scale, NULL, &work),
            "float8 all-gather: `codes` is NULL");
    CHECK(!work);
    REFUSED(rankfit_float8_load(used, NULL, 48, NULL), "`state` is NULL");
    REFUSED(rankfit_float8_save(used, NULL, NULL, NULL), "is NULL");
    REFUSED(rankfit_float8_scaling_stats(used, &(struct rankfit_float8_stats){0}, NULL), "`size`");
    if (on_gpu(world))
        REFUSED(rankfit_float8_cast(used, values, codes, 4, wide, &(float){0}, NULL),
                "`scale` is not in the memory of GPU");
    EQUAL(stats_of(world).transfers, transfers);
    SAME(step_with(world, used, 2), 224);
    HISTORY(used, 2);
    rankfit_float8_scaling_destroy(used);
    rankfit_buffer_free(world, scale);
    rankfit_buffer_free(world, codes);
    rankfit_buffer_free(world, values);
}

static void bad_lists(rankfit_group *world)
{
    scaling *used = new_plain(world, 2), *on_host;

    OK(rankfit_float8_dynamic_create(E4M3, RANKFIT_HOST, &on_host));
    cast_with(world, used, 2);
    REFUSED(rankfit_float8_sync(world, (scaling *[]){used, used}, 2, NULL, NULL),
            "index 1 is earlier in the list too");
    REFUSED(rankfit_float8_sync_alone((scaling *[]){used, NULL}, 2, NULL), "a scaling is NULL");
    REFUSED(rankfit_float8_sync_alone(NULL, 1, NULL), "`scalings` is NULL");
    FAILS(rankfit_float8_sync(NULL, &used, 1, NULL, NULL), RANKFIT_ERROR_NOT_MEMBER, "outside");
    if (on_gpu(world)) {
        REFUSED(rankfit_float8_sync(world, &on_host, 1, NULL, NULL),
                "is on the host, but the group's tensors are on GPU");
        REFUSED(rankfit_float8_sync_alone((scaling *[]){on_host, used}, 2, NULL),
                "but the first is on the host");
    }
    EQUAL(scaling_stats(used).history_count, 0);
    sync_over(world, used);
    HISTORY(used, 2);
    rankfit_float8_scaling_destroy(on_host);
    rankfit_float8_scaling_destroy(used);
}

/* Rank 0's next call finds its peers gone. With none, it gives up on the group itself. */
static void lose_peers(rankfit_group *group)
{
    OK(rankfit_group_set_timeout(group, 0.05));
    if (rankfit_group_size(group) == 1 || rankfit_group_rank(group) > 0)
        rankfit_group_abort(group);
}

/* So that a job whose peer has died can still save a checkpoint. */
static void failed_sync_leaves_the_state(rankfit_group *world)
{
    rankfit_group *group = copy_of(world, "doomed");
    scaling *used = new_plain(world, 4);

    cast_with(world, used, 2);
    sync_over(group, used);
    cast_with(world, used, 8);
    OK(rankfit_barrier(world, NULL, NULL));
    lose_peers(group);
    CHECK(rankfit_float8_sync(group, &used, 1, NULL, NULL) < RANKFIT_OK);
    SAYS("float8 sync");
    CHECK(rankfit_group_failed(group));
    HISTORY(used, 2);
    sync_over(world, used);
    HISTORY(used, 2, 8);
    rankfit_float8_scaling_destroy(used);
    rankfit_group_destroy(group);
}

static void casts_go_on_after_a_failed_all_gather(rankfit_group *world)
{
    rankfit_group *group = copy_of(world, "doomed");
    scaling *used = new_dynamic(world, E4M3);
    float *numbers = backend_buffer(world, (float[]){100, 0}, 2 * sizeof(*numbers));
    uint8_t *codes = backend_buffer(world, NULL, rankfit_group_size(world));

    lose_peers(group);
    CHECK(rankfit_float8_all_gather(group, used, &numbers[0], codes, 1, RANKFIT_FLOAT32,
                                    &numbers[1], NULL, NULL) < RANKFIT_OK);
    SAYS("float8 all-gather");
    SAME(cast_with(world, used, 1), 448);
    OK(rankfit_barrier(world, NULL, NULL));
    rankfit_float8_scaling_destroy(used);
    rankfit_buffer_free(world, codes);
    rankfit_buffer_free(world, numbers);
    rankfit_group_destroy(group);
}

const struct test_case ARGUMENT_CASES[] = {
    {"bad-configurations", bad_configurations},
    {"bad-buffers", bad_buffers},
    {"bad-lists", bad_lists},
    {"failed-sync-leaves-the-state", failed_sync_leaves_the_state},
    {"casts-go-on-after-a-failed-all-gather", casts_go_on_after_a_failed_all_gather},
    {NULL, NULL},
};
