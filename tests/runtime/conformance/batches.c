/* The keyed batch broadcast. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../support/small_float.h"
#include "allocations.h"
#include "reference.h"

#define SHAPE(...)                           \
    .shape = (const int64_t[]){__VA_ARGS__}, \
    .dimensions = sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)

struct delivery {
    rankfit_group *group;
    rankfit_batch *batch;
    int root;
    rankfit_dtype float32_as;
    bool from_backend_memory;
    rankfit_stream stream;
    uint64_t seed;

    /* Of the latest. */
    int allocations;
    uint64_t transfers;
};

static struct delivery delivery_create(rankfit_group *group, int root)
{
    struct delivery delivery = {.group = group, .root = root, .float32_as = RANKFIT_FLOAT32};

    OK(rankfit_batch_create(&delivery.batch));
    return delivery;
}

static size_t elements_of(const struct rankfit_tensor *tensor)
{
    size_t count = 1;

    for (int i = 0; i < tensor->dimensions; i++)
        count *= tensor->shape[i];
    return count;
}

static size_t bytes_of(const struct rankfit_tensor *tensor)
{
    return elements_of(tensor) * rankfit_dtype_size(tensor->dtype);
}

/* The others pass nothing, and a type that the root could not. */
static rankfit_status broadcast(struct delivery *delivery, const struct rankfit_tensor *tensors,
                                size_t count)
{
    bool sends = rankfit_group_rank(delivery->group) == delivery->root;
    uint64_t before = stats_of(delivery->group).transfers;
    rankfit_status status;

    allocations_start();
    status = rankfit_broadcast_batch(delivery->group, sends ? tensors : NULL, sends ? count : 0,
                                     sends ? delivery->float32_as : RANKFIT_BOOL, delivery->root,
                                     delivery->stream, delivery->batch);
    delivery->allocations = allocations_stop();
    delivery->transfers = stats_of(delivery->group).transfers - before;
    return status;
}

static void check_narrowed(rankfit_group *group, const struct rankfit_tensor *got,
                           const float *sent)
{
    enum small_format format = got->dtype == RANKFIT_FLOAT16 ? FORMAT_FLOAT16 : FORMAT_BFLOAT16;
    size_t count = elements_of(got);
    uint16_t *halves = host_buffer(bytes_of(got));

    OK(rankfit_buffer_copy(group, halves, got->data, bytes_of(got), NULL));
    for (size_t i = 0; i < count; i++)
        if (isnan(sent[i]) ? !isnan(small_float_value(halves[i], format))
                           : halves[i] != small_float_bits(sent[i], format))
            FAIL("%a became %#x", sent[i], halves[i]);
    free(halves);
}

static void check_tensor(const struct delivery *delivery, size_t index,
                         const struct rankfit_tensor *sent)
{
    const struct rankfit_tensor *got = rankfit_batch_tensor(delivery->batch, index);

    set_context("tensor '%.32s'", sent->key);
    CHECK(got && got == rankfit_batch_find(delivery->batch, sent->key));
    EQUAL(got->dtype, sent->dtype == RANKFIT_FLOAT32 ? delivery->float32_as : sent->dtype);
    EQUAL(got->tag, sent->tag);
    EQUAL(got->dimensions, sent->dimensions);
    for (int i = 0; i < sent->dimensions; i++)
        EQUAL(got->shape[i], sent->shape[i]);
    EQUAL((uintptr_t)got->data % 64, 0);
    if (got->dtype == sent->dtype)
        CHECK(holds(delivery->group, got->data, sent->data, bytes_of(sent)));
    else
        check_narrowed(delivery->group, got, sent->data);
}

/* Sends tensors of these forms, with new data where they have none, and checks what arrives. */
static void deliver(struct delivery *delivery, const struct rankfit_tensor *forms, size_t count)
{
    struct rankfit_tensor *on_host = host_buffer(count * sizeof(*forms));
    struct rankfit_tensor *sent = host_buffer(count * sizeof(*forms));

    for (size_t i = 0; i < count; i++) {
        on_host[i] = forms[i];
        if (!forms[i].data && elements_of(&forms[i]) > 0) {
            on_host[i].data = host_buffer(bytes_of(&forms[i]));
            fill_tensor(on_host[i].data, 0, elements_of(&forms[i]), forms[i].dtype,
                        ++delivery->seed);
        }
        sent[i] = on_host[i];
        if (delivery->from_backend_memory)
            sent[i].data = backend_buffer(delivery->group, on_host[i].data, bytes_of(&forms[i]));
    }
    OK(broadcast(delivery, sent, count));
    EQUAL(rankfit_batch_count(delivery->batch), count);
    CHECK(!rankfit_batch_tensor(delivery->batch, count));
    CHECK(!rankfit_batch_find(delivery->batch, "not there"));
    for (size_t i = 0; i < count; i++) {
        check_tensor(delivery, i, &on_host[i]);
        if (delivery->from_backend_memory)
            rankfit_buffer_free(delivery->group, sent[i].data);
        if (!forms[i].data)
            free(on_host[i].data);
    }
    free(on_host);
    free(sent);
}

static void deliver_the_end(struct delivery *delivery)
{
    EQUAL(broadcast(delivery, NULL, 0), RANKFIT_END_OF_DATA);
    EQUAL(rankfit_batch_count(delivery->batch), 0);
}

static void check_one_transfer(const struct delivery *delivery)
{
    bool sends = rankfit_group_size(delivery->group) > 1 || !takes_shortcuts();

    if (!checks_calls())
        EQUAL(delivery->transfers, sends);
}

static const struct rankfit_tensor MIXED[] = {
    {"tokens", .dtype = RANKFIT_INT64, SHAPE(8, 512), .tag = 7},
    {"image", .dtype = RANKFIT_FLOAT32, SHAPE(2, 3, 5, 7)},
    {"scalar", .dtype = RANKFIT_FLOAT64, .tag = UINT32_MAX},
    {"no rows", .dtype = RANKFIT_FLOAT32, SHAPE(0, 128)},
    {"odd bytes", .dtype = RANKFIT_UINT8, SHAPE(13)},
    {"", .dtype = RANKFIT_BOOL, SHAPE(1, 1, 1)},
    {"größe", .dtype = RANKFIT_COMPLEX128, SHAPE(3)},
    {"weight", .dtype = RANKFIT_FLOAT32},
    {"half", .dtype = RANKFIT_BFLOAT16, SHAPE(5)},
    {"last is empty", .dtype = RANKFIT_INT32, SHAPE(4, 0)},
};

static void mixed_batch(rankfit_group *world)
{
    static const rankfit_dtype WAYS[] = {RANKFIT_FLOAT32, RANKFIT_FLOAT16, RANKFIT_BFLOAT16};
    struct delivery delivery = delivery_create(world, 0);
    rankfit_stream stream = stream_create(world);

    for (int round = 0; round < 12; round++) {
        delivery.root = (round + 1) % rankfit_group_size(world);
        delivery.float32_as = WAYS[round % 3];
        delivery.from_backend_memory = round & 1;
        delivery.stream = round & 2 ? stream : NULL;
        deliver(&delivery, MIXED, COUNT_OF(MIXED));
    }
    deliver(&delivery, MIXED, 0);
    rankfit_batch_destroy(delivery.batch);
    stream_destroy(stream);
}

/* For every sign, exponent and kept fraction: an exact value, a tie, and the tie's neighbours. */
static void narrowing_rounds_to_even(rankfit_group *world)
{
    enum {
        COUNT = 4 << 19
    };
    struct delivery delivery = delivery_create(world, rankfit_group_size(world) - 1);
    uint32_t *bits = host_buffer(COUNT * sizeof(*bits));

    for (int narrow = 0; narrow < 2; narrow++) {
        int dropped = 23 - (narrow ? FORMAT_BFLOAT16 : FORMAT_FLOAT16);
        uint32_t tie = 1U << (dropped - 1);
        uint32_t tails[] = {0, tie - 1, tie, tie + 1};
        int64_t count = (int64_t)4 << (32 - dropped);
        struct rankfit_tensor tensor = {"all", bits, &count, 1, RANKFIT_FLOAT32, 0};

        for (uint32_t i = 0; i < count; i++)
            bits[i] = i / 4 << dropped | tails[i % 4];
        delivery.float32_as = narrow ? RANKFIT_BFLOAT16 : RANKFIT_FLOAT16;
        delivery.from_backend_memory = rankfit_group_size(world) % 2;
        deliver(&delivery, &tensor, 1);
    }
    rankfit_batch_destroy(delivery.batch);
    free(bits);
}

static void repeats_are_one_transfer(rankfit_group *world)
{
    struct delivery delivery = delivery_create(world, rankfit_group_size(world) - 1);

    delivery.float32_as = RANKFIT_BFLOAT16;
    for (int epoch = 0; epoch < 2; epoch++) {
        uint64_t generation;

        deliver(&delivery, MIXED, COUNT_OF(MIXED));
        if (epoch == 0)
            CHECK(delivery.allocations > 0 || !allocations_are_counted());
        else
            check_one_transfer(&delivery);
        generation = rankfit_batch_generation(delivery.batch);
        for (int step = 0; step < 5; step++) {
            deliver(&delivery, MIXED, COUNT_OF(MIXED));
            check_one_transfer(&delivery);
            /* So the buffer is the same too, also on a GPU. */
            EQUAL(rankfit_batch_generation(delivery.batch), generation);
            if (!checks_calls())
                EQUAL(delivery.allocations, 0);
        }
        deliver_the_end(&delivery);
        CHECK(rankfit_batch_generation(delivery.batch) != generation);
    }
    rankfit_batch_destroy(delivery.batch);
}

/* Two batches take turns, and one goes on to another group, whose first message is the end. */
static void shapes_change(rankfit_group *world)
{
    static const int64_t LENGTHS[] = {1, 40, 41, 40000, 3, 0, 90000, 90001, 90001, 2};
    struct delivery deliveries[] = {delivery_create(world, 0),
                                    delivery_create(world, rankfit_group_size(world) / 2)};

    for (size_t i = 0; i < 2 * COUNT_OF(LENGTHS); i++) {
        struct delivery *delivery = &deliveries[i % 3 == 0];
        struct rankfit_tensor forms[] = {
            {"a", .dtype = RANKFIT_INT64, SHAPE(LENGTHS[i % COUNT_OF(LENGTHS)])},
            {i % 2 ? "b" : "c", .dtype = RANKFIT_INT32, SHAPE(2, 1 + i)},
        };
        uint64_t generation = rankfit_batch_generation(delivery->batch);

        deliver(delivery, forms, COUNT_OF(forms));
        CHECK(rankfit_batch_generation(delivery->batch) != generation);
    }
    deliveries[0].group = copy_of(world, "other");
    deliver_the_end(&deliveries[0]);
    deliver_the_end(&deliveries[0]);
    deliver(&deliveries[0], MIXED, COUNT_OF(MIXED));
    rankfit_group_destroy(deliveries[0].group);
    rankfit_batch_destroy(deliveries[0].batch);
    rankfit_batch_destroy(deliveries[1].batch);
}

/* Their description alone is longer than a group's first transfer. */
static void many_long_keys(rankfit_group *world)
{
    static char keys[20][RANKFIT_MAX_KEY_BYTES + 1];
    rankfit_group *group = copy_of(world, "fresh");
    struct delivery delivery = delivery_create(group, rankfit_group_size(world) - 1);
    struct rankfit_tensor forms[COUNT_OF(keys)];
    int64_t ones[RANKFIT_MAX_DIMENSIONS];

    for (int i = 0; i < RANKFIT_MAX_DIMENSIONS; i++)
        ones[i] = 1;
    for (int i = 0; i < (int)COUNT_OF(keys); i++) {
        snprintf(keys[i], sizeof(keys[i]), "%*d", RANKFIT_MAX_KEY_BYTES - i, i);
        forms[i] = (struct rankfit_tensor){
            keys[i], NULL, ones, RANKFIT_MAX_DIMENSIONS - i, i % (RANKFIT_COMPLEX128 + 1), i};
    }
    deliver(&delivery, forms, COUNT_OF(forms));
    deliver(&delivery, forms, 1);
    deliver(&delivery, forms, COUNT_OF(forms));
    rankfit_group_destroy(group);
    rankfit_batch_destroy(delivery.batch);
}

/* Each replica has data of its own, and an epoch of its own length. */
static void tensor_group_gets_its_batch(rankfit_group *world)
{
    const struct rankfit_tensor forms[] = {
        {"contexts", .dtype = RANKFIT_INT64, SHAPE(8, 512)},
        {"targets", .dtype = RANKFIT_INT64, SHAPE(8, 512)},
        {"labels", .dtype = RANKFIT_INT64, SHAPE(8, 512)},
        {"ctx_eod_mask", .dtype = RANKFIT_BOOL, SHAPE(8, 512)},
    };
    int size = rankfit_group_size(world);
    uint32_t rank = rankfit_group_rank(world);
    struct rankfit_mesh mesh;
    struct delivery delivery;
    rankfit_group *tensor;

    OK(rankfit_group_mesh(world, size > 2 && size % 2 == 0 ? size / 2 : size, 1, &mesh));
    OK(rankfit_axis_group(world, &mesh, RANKFIT_AXIS_TENSOR, &tensor));
    EQUAL(rankfit_mesh_loads(&mesh, rank), rankfit_group_rank(tensor) == 0);
    delivery = delivery_create(tensor, 0);
    delivery.seed = (uint64_t)1000 * rankfit_mesh_data_index(&mesh, rank);
    for (uint32_t step = 0; step < 3 + rankfit_mesh_data_index(&mesh, rank); step++) {
        deliver(&delivery, forms, COUNT_OF(forms));
        if (step > 0)
            check_one_transfer(&delivery);
    }
    deliver_the_end(&delivery);
    rankfit_batch_destroy(delivery.batch);
    rankfit_group_destroy(tensor);
}

static void refuse(struct delivery *delivery, struct rankfit_tensor second, const char *words)
{
    struct rankfit_tensor tensors[] = {{"good", &delivery->seed, .dtype = RANKFIT_UINT64}, second};

    FAILS(broadcast(delivery, tensors, 2), RANKFIT_ERROR_ARGUMENT, words);
    EQUAL(delivery->transfers, 0);
    EQUAL(rankfit_batch_count(delivery->batch), 0);
}

/* The others wait meanwhile, and get the next batch that is right. */
static void bad_batch_sends_nothing(rankfit_group *world)
{
    static char long_key[RANKFIT_MAX_KEY_BYTES + 2];
    struct delivery delivery = delivery_create(world, 0);
    void *data = &delivery.seed;

    deliver(&delivery, MIXED, COUNT_OF(MIXED));
    if (rankfit_group_rank(world) == 0) {
        memset(long_key, 'k', sizeof(long_key) - 1);
        refuse(&delivery, *rankfit_batch_find(delivery.batch, "image"), "use a second batch");
        refuse(&delivery, (struct rankfit_tensor){"good", .data = data}, "have the key 'good'");
        refuse(&delivery, (struct rankfit_tensor){NULL, .data = data}, "key is NULL");
        refuse(&delivery, (struct rankfit_tensor){long_key, .data = data}, "key is longer");
        refuse(&delivery, (struct rankfit_tensor){.key = "x"}, "tensor 1 ('x'): its data is NULL");
        refuse(&delivery, (struct rankfit_tensor){"x", data, .dtype = 99}, "rankfit_dtype");
        refuse(&delivery, (struct rankfit_tensor){"x", data, .dimensions = 1}, "shape is NULL");
        refuse(&delivery, (struct rankfit_tensor){"x", data, .dimensions = 65}, "dimensions");
        refuse(&delivery, (struct rankfit_tensor){"x", data, SHAPE(0, -1)}, "negative");
        refuse(&delivery, (struct rankfit_tensor){"x", data, SHAPE(INT64_MAX, 4)}, "larger than");
        delivery.float32_as = RANKFIT_INT32;
        refuse(&delivery, (struct rankfit_tensor){"x", .data = data}, "cannot travel as int32");
        delivery.float32_as = RANKFIT_FLOAT32;
    }
    delivery.seed = 0;
    deliver(&delivery, MIXED, COUNT_OF(MIXED));
    rankfit_batch_destroy(delivery.batch);
}

const struct test_case BATCH_CASES[] = {
    {"mixed-batch", mixed_batch},
    {"narrowing-rounds-to-even", narrowing_rounds_to_even},
    {"repeats-are-one-transfer", repeats_are_one_transfer},
    {"shapes-change", shapes_change},
    {"many-long-keys", many_long_keys},
    {"tensor-group-gets-its-batch", tensor_group_gets_its_batch},
    {"bad-batch-sends-nothing", bad_batch_sends_nothing},
    {0},
};
