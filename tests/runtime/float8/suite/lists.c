/* Many tensors in one call give what a call for each gives. */
#include "steps.h"

enum {
    /* More than two launches hold. */
    TENSORS = 150,
    /* Each tensor has this much of each buffer. */
    ROOM = 40 << 10,
    BYTES = TENSORS * ROOM
};

struct model {
    scaling *scalings[TENSORS];
    struct rankfit_float8_tensor tensors[TENSORS];
    char *values;
    uint8_t *codes;
    float *scales;
};

/* Types, formats and kinds of scaling are mixed. Some tensors are empty, some are not aligned, and
 * some take several blocks. */
static void build_model(rankfit_group *world, struct model *model)
{
    char *values = host_buffer(BYTES);

    model->values = backend_buffer(world, NULL, BYTES);
    model->codes = backend_buffer(world, values, BYTES);
    model->scales = backend_buffer(world, NULL, TENSORS * sizeof(float));
    for (size_t i = 0; i < TENSORS; i++) {
        rankfit_dtype dtype = VALUE_TYPES[i % 3];
        size_t start = i * ROOM + (i % 7 == 0 ? 4 : 0);
        size_t count = i % 31 == 0 ? 9001 + i : i % 11 * 13;

        for (size_t at = 0; at < count; at++)
            set_value(values + start, at, dtype, (float)(at * 7 % 101) * (float)(i + 1) / 64 - 9);
        model->tensors[i] = (struct rankfit_float8_tensor){
            model->values + start, model->codes + start, &model->scales[i], count, dtype};
        model->scalings[i] = i % 5 ? new_delayed(world, 2, RANKFIT_FLOAT8_MAX, 1, FORMATS[i % 2])
                                   : new_dynamic(world, FORMATS[i % 2]);
    }
    OK(rankfit_buffer_copy(world, model->values, values, BYTES, NULL));
    free(values);
}

static void free_model(rankfit_group *world, struct model *model)
{
    for (size_t i = 0; i < TENSORS; i++)
        rankfit_float8_scaling_destroy(model->scalings[i]);
    rankfit_buffer_free(world, model->scales);
    rankfit_buffer_free(world, model->codes);
    rankfit_buffer_free(world, model->values);
}

static void check_same(rankfit_group *world, const void *first, const void *second, size_t bytes)
{
    void *expected = fetched(world, second, bytes);

    CHECK(holds(world, first, expected, bytes));
    free(expected);
}

static void lists_equal_single_calls(rankfit_group *world)
{
    static struct model listed, single;
    int device = rankfit_group_device(world);

    build_model(world, &listed);
    build_model(world, &single);
    for (int step = 0; step < 2; step++) {
        OK(rankfit_float8_cast_many(listed.scalings, listed.tensors, TENSORS, NULL));
        OK(rankfit_float8_decode_many(device, listed.tensors, TENSORS, E4M3, NULL));
        OK(rankfit_float8_observe_many(listed.scalings, listed.tensors, TENSORS, NULL));
        OK(rankfit_float8_sync_alone(listed.scalings, TENSORS, NULL));
        for (size_t i = 0; i < TENSORS; i++) {
            struct rankfit_float8_tensor t = single.tensors[i];

            OK(rankfit_float8_cast(single.scalings[i], t.values, t.codes, t.count, t.dtype, t.scale,
                                   NULL));
            OK(rankfit_float8_decode(device, t.codes, t.values, t.count, t.dtype, E4M3, t.scale,
                                     NULL));
            OK(rankfit_float8_observe(single.scalings[i], t.values, t.count, t.dtype, NULL));
        }
        OK(rankfit_float8_sync_alone(single.scalings, TENSORS, NULL));
        check_same(world, listed.scales, single.scales, TENSORS * sizeof(float));
        check_same(world, listed.codes, single.codes, BYTES);
        check_same(world, listed.values, single.values, BYTES);
    }
    OK(rankfit_float8_encode_many(device, listed.tensors, TENSORS, E5M2, NULL));
    for (size_t i = 0; i < TENSORS; i++) {
        struct rankfit_float8_tensor t = single.tensors[i];

        OK(rankfit_float8_encode(device, t.values, t.codes, t.count, t.dtype, E5M2, t.scale, NULL));
    }
    check_same(world, listed.codes, single.codes, BYTES);
    free_model(world, &single);
    free_model(world, &listed);
}

static void a_bad_list_changes_nothing(rankfit_group *world)
{
    scaling *pair[] = {new_dynamic(world, E4M3), new_dynamic(world, E4M3)};
    scaling *twice[] = {pair[0], pair[0]};
    float *numbers = backend_buffer(world, (float[]){1, 2, 3, 4, 5}, 5 * sizeof(float));
    struct rankfit_float8_tensor tensors[] = {
        {&numbers[0], (uint8_t *)&numbers[1], &numbers[2], 1, RANKFIT_FLOAT32},
        {&numbers[3], NULL, &numbers[4], 1, RANKFIT_FLOAT32},
    };

    OK(rankfit_float8_cast_many(NULL, NULL, 0, NULL));
    OK(rankfit_float8_decode_many(rankfit_group_device(world), NULL, 0, E4M3, NULL));
    FAILS(rankfit_float8_cast_many(pair, tensors, 2, NULL), RANKFIT_ERROR_ARGUMENT,
          "float8 cast: tensor 1: `codes` is NULL");
    FAILS(rankfit_float8_observe_many(twice, tensors, 2, NULL), RANKFIT_ERROR_ARGUMENT,
          "give each once");
    FAILS(rankfit_float8_observe_many(pair, NULL, 2, NULL), RANKFIT_ERROR_ARGUMENT,
          "`tensors` is NULL");
    CHECK(holds(world, numbers, (float[]){1, 2, 3, 4, 5}, 5 * sizeof(float)));
    EQUAL(scaling_stats(pair[0]).history_count, 0);
    rankfit_buffer_free(world, numbers);
    rankfit_float8_scaling_destroy(pair[0]);
    rankfit_float8_scaling_destroy(pair[1]);
}

const struct test_case LIST_CASES[] = {
    {"lists-equal-single-calls", lists_equal_single_calls},
    {"a-bad-list-changes-nothing", a_bad_list_changes_nothing},
    {NULL, NULL},
};
