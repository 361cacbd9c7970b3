/* Casts under a given scale, against reference.h. */
#include "steps.h"

enum {
    GUARD = 0x5a,
    GUARD_COUNT = 8,
    RAMP_PERIOD = 1009
};

/* A tensor `offset` elements into its buffer, and codes `code_offset` into theirs. */
struct layout {
    size_t count;
    size_t offset;
    size_t code_offset;
};

static void *guarded_buffer(rankfit_group *world, size_t bytes)
{
    void *guards = memset(host_buffer(bytes), GUARD, bytes);
    void *buffer = backend_buffer(world, guards, bytes);

    free(guards);
    return buffer;
}

/* Fetches the middle of a guarded buffer. */
static void *fetch_between_guards(rankfit_group *world, const void *buffer, size_t before,
                                  size_t bytes)
{
    uint8_t *copy = fetched(world, buffer, before + bytes + GUARD_COUNT);

    for (size_t i = 0; i < before + GUARD_COUNT; i++)
        EQUAL(copy[i < before ? i : i + bytes], GUARD);
    return memmove(copy, copy + before, bytes);
}

/* What repeats an element that has been checked needs no slow reference. */
static bool repeats(const void *elements, size_t index, size_t size)
{
    const char *element = (const char *)elements + index * size;

    return index >= RAMP_PERIOD && memcmp(element, element - RAMP_PERIOD * size, size) == 0;
}

static void check_round_trip(rankfit_group *world, const void *tensor, struct layout layout,
                             rankfit_dtype dtype, rankfit_dtype format, float scale)
{
    int device = rankfit_group_device(world);
    size_t count = layout.count, size = rankfit_dtype_size(dtype);
    char *value_buffer = guarded_buffer(world, (layout.offset + count) * size + GUARD_COUNT);
    uint8_t *code_buffer = guarded_buffer(world, layout.code_offset + count + GUARD_COUNT);
    void *values = value_buffer + layout.offset * size;
    uint8_t *codes = code_buffer + layout.code_offset;
    float *numbers = backend_buffer(world, (float[]){scale, 1e30F}, 2 * sizeof(float));
    float amax = 0, decoded[UINT8_MAX + 1];
    uint8_t *got_codes;
    void *got_values;

    set_context("%zu of type %d at %zu, format %d at %zu, scale %g", count, dtype, layout.offset,
                format, layout.code_offset, scale);
    OK(rankfit_buffer_copy(world, values, tensor, count * size, NULL));
    OK(rankfit_float8_amax(device, values, count, dtype, &numbers[1], NULL));
    OK(rankfit_float8_encode(device, values, codes, count, dtype, format, numbers, NULL));
    OK(rankfit_float8_decode(device, codes, values, count, dtype, format, numbers, NULL));
    got_codes = fetch_between_guards(world, code_buffer, layout.code_offset, count);
    got_values = fetch_between_guards(world, value_buffer, layout.offset * size, count * size);
    for (int code = 0; code <= UINT8_MAX; code++)
        decoded[code] = rounded_to(dtype, code_value(code, format) / scale);
    for (size_t i = 0; i < count; i++) {
        float value;

        if (repeats(tensor, i, size) && repeats(got_codes, i, 1) && repeats(got_values, i, size))
            continue;
        value = value_at(tensor, i, dtype);
        EQUAL(got_codes[i], nearest_code(value * scale, format));
        SAME(value_at(got_values, i, dtype), decoded[got_codes[i]]);
        if (isnan(value) || fabsf(value) > amax)
            amax = fabsf(value);
    }
    SAME(fetched_float(world, &numbers[1]), amax);
    free(got_values);
    free(got_codes);
    rankfit_buffer_free(world, numbers);
    rankfit_buffer_free(world, code_buffer);
    rankfit_buffer_free(world, value_buffer);
}

/* Every 16-bit value, and as float32 each tie between two codes with its neighbours. */
static void edge_values(rankfit_group *world)
{
    const size_t count = 1 << 16;
    uint16_t *halves = host_buffer(count * sizeof(*halves));
    float *floats = host_buffer(3 * count * sizeof(*floats));

    for (size_t i = 0; i < 3 * count; i++) {
        halves[i / 3] = (uint16_t)(i / 3);
        floats[i] = float_with_bits((i / 3 << 16) + i % 3 - 1);
    }
    for (size_t f = 0; f < COUNT_OF(FORMATS); f++) {
        struct layout layout = {.count = count};

        check_round_trip(world, halves, layout, RANKFIT_FLOAT16, FORMATS[f], 0.3F);
        check_round_trip(world, halves, layout, RANKFIT_BFLOAT16, FORMATS[f], 224);
        layout.count *= 3;
        check_round_trip(world, floats, layout, RANKFIT_FLOAT32, FORMATS[f], 1);
    }
    free(floats);
    free(halves);
}

static void check_ramp(rankfit_group *world, struct layout layout, size_t peak, rankfit_dtype dtype)
{
    void *tensor = host_buffer(layout.count * sizeof(float));

    for (size_t i = 0; i < layout.count; i++)
        set_value(tensor, i, dtype, i == peak ? -100 : (float)(i % RAMP_PERIOD) / 16 - 30);
    check_round_trip(world, tensor, layout, dtype, FORMATS[layout.count % 2], 3.7F);
    free(tensor);
}

static void lengths_and_alignments(rankfit_group *world)
{
    static const struct layout LAYOUTS[] = {
        {0, 0, 0},    {1, 0, 0},    {3, 0, 0},    {4, 0, 0},     {67, 0, 0},
        {1024, 0, 0}, {1027, 0, 0}, {1027, 1, 0}, {1026, 2, 0},  {1027, 0, 1},
        {1026, 0, 2}, {2051, 4, 4}, {8200, 8, 8}, {20491, 0, 0},
    };

    for (size_t t = 0; t < COUNT_OF(VALUE_TYPES); t++)
        for (size_t i = 0; i < COUNT_OF(LAYOUTS); i++)
            check_ramp(world, LAYOUTS[i], LAYOUTS[i].count - 1, VALUE_TYPES[t]);
    /* More than one turn for each of the largest grid's threads. */
    check_ramp(world, (struct layout){.count = (1 << 22) + 4099}, 1 << 22, RANKFIT_FLOAT32);
}

/* In each thread of a warp and a block, and at either end of the pieces that a CPU measures. */
static void amax_is_found_anywhere(rankfit_group *world)
{
    const size_t long_count = (1 << 18) + 5;
    const size_t far_places[] = {0, (1 << 17) - 1, 1 << 17, 1 << 18, long_count - 1};
    float *zeros = host_buffer(long_count * sizeof(*zeros));
    float *values = backend_buffer(world, zeros, long_count * sizeof(*values));
    float *amax = backend_buffer(world, NULL, sizeof(*amax));

    for (size_t i = 0; i < COUNT_OF(far_places) + 70; i++) {
        bool far = i < COUNT_OF(far_places);
        size_t place = far ? far_places[i] : i < 45 ? i * 4 + i % 4 : i * 29;
        float peak = -1 - (float)i;

        OK(rankfit_buffer_copy(world, &values[place], &peak, sizeof(peak), NULL));
        OK(rankfit_float8_amax(rankfit_group_device(world), values, far ? long_count : 2200,
                               RANKFIT_FLOAT32, amax, NULL));
        SAME(fetched_float(world, amax), -peak);
    }
    rankfit_buffer_free(world, amax);
    rankfit_buffer_free(world, values);
    free(zeros);
}

const struct test_case CAST_CASES[] = {
    {"edge-values", edge_values},
    {"lengths-and-alignments", lengths_and_alignments},
    {"amax-is-found-anywhere", amax_is_found_anywhere},
    {NULL, NULL},
};
