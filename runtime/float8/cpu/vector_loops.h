/* These loops do the arithmetic of element.h on all lanes of a vector at once, for the AVX2 and
 * AVX-512 paths. The file that includes them has defined TARGET, LANES, the vectors `floats`,
 * `words` and `halves`, and the steps that need its own instructions: loads, stores, changes of
 * width, minimum and maximum, and decode_to_halves(), which gets whole cache lines. */
#include "paths.h"

enum {
    /* Four vectors of values narrow to one of codes. */
    BLOCK = 4 * LANES,
    /* An output this large would push itself out of the cache, so it is written past it. */
    STREAMING_BYTES = 32 << 20
};

TARGET SPECIALISED words every_lane(int32_t bits)
{
    return (words){0} + bits;
}

/* With such a scale a result has its input's sign, and is NaN only if its input is. The portable
 * path gets any other. */
static bool is_ordinary(float scale)
{
    return scale > 0 && is_finite_amax(magnitude_of(scale));
}

/* float8_encode() of a magnitude, except that NaN is clamped too. */
TARGET SPECIALISED words encode_lanes(floats magnitudes, struct float8_limits limits)
{
    words clamped = smaller_words((words)magnitudes, every_lane(limits.largest));
    words binade =
        larger_words(clamped & (int32_t)FLOAT_INFINITY_BITS, every_lane(limits.least_normal));
    words rounder = binade + (limits.dropped_bits << 23);
    words steps = (words)((floats)clamped + (floats)rounder) - rounder;

    return steps + ((binade - limits.least_normal) >> limits.dropped_bits);
}

/* NaN is rare, so a second pass for it costs less than care in the first. */
TARGET SPECIALISED void mark_nans(const void *restrict values, uint8_t *restrict codes,
                                  size_t count, rankfit_dtype dtype)
{
    for (size_t i = 0; i < count; i++)
        codes[i] = is_nan_amax(magnitude_of(load_value(values, i, dtype))) ? FLOAT8_NAN : codes[i];
}

/* Does whole blocks. With RANKFIT_UINT8 for a format it only measures. */
TARGET SPECIALISED amax_bits encode_blocks(const struct encode_args *args, size_t count,
                                           rankfit_dtype dtype, rankfit_dtype format)
{
    const char *values = args->values;
    uint8_t *codes = args->codes;
    size_t size = value_bytes(dtype);
    float scale = format == RANKFIT_UINT8 ? 0 : *args->scale;
    words largest[2] = {{0}, {0}};
    amax_bits amax = 0;

    for (size_t i = 0; i < count; i += BLOCK) {
        words loaded[4], encoded[4];

        for (size_t line = 0; line < BLOCK * size; line += CACHE_LINE)
            __builtin_prefetch(values + i * size + line + PREFETCH_BYTES);
#pragma GCC unroll 4
        for (size_t part = 0; part < 4; part++) {
            words magnitudes;

            loaded[part] = (words)load_values(values + (i + part * LANES) * size, dtype);
            magnitudes = loaded[part] & (int32_t)FLOAT_MAGNITUDE_BITS;
            largest[part % 2] = larger_words(largest[part % 2], magnitudes);
            if (format != RANKFIT_UINT8)
                encoded[part] = encode_lanes((floats)magnitudes * scale, limits_of(format));
        }
        /* Packing saturates, so it keeps the signs. */
        if (format != RANKFIT_UINT8)
            store_packed(codes + i, pack_bytes(encoded) | (pack_bytes(loaded) & ~0x7f7f7f7f));
    }
    for (int lane = 0; lane < LANES; lane++)
        amax = larger_bits(amax, larger_bits(largest[0][lane], largest[1][lane]));
    if (format != RANKFIT_UINT8 && is_nan_amax(amax))
        mark_nans(values, codes, count, dtype);
    return amax;
}

TARGET SPECIALISED amax_bits encode_as(const struct encode_args *args, size_t count,
                                       rankfit_dtype dtype)
{
    if (!args->codes)
        return encode_blocks(args, count, dtype, RANKFIT_UINT8);
    if (args->format == RANKFIT_FLOAT8_E4M3)
        return encode_blocks(args, count, dtype, RANKFIT_FLOAT8_E4M3);
    return encode_blocks(args, count, dtype, RANKFIT_FLOAT8_E5M2);
}

TARGET static amax_bits encode(const struct encode_args *args)
{
    size_t count = args->count - args->count % BLOCK;
    struct encode_args rest = *args;
    amax_bits amax;

    if (args->codes && !is_ordinary(*args->scale))
        return PORTABLE_PATH.encode(args);
    if (args->dtype == RANKFIT_FLOAT32)
        amax = encode_as(args, count, RANKFIT_FLOAT32);
    else if (args->dtype == RANKFIT_FLOAT16)
        amax = encode_as(args, count, RANKFIT_FLOAT16);
    else
        amax = encode_as(args, count, RANKFIT_BFLOAT16);
    rest.values = (const char *)args->values + count * value_bytes(args->dtype);
    rest.codes = args->codes ? args->codes + count : NULL;
    rest.count -= count;
    return larger_bits(amax, PORTABLE_PATH.encode(&rest));
}

/* float8_decode(). load_halves() extends each code's sign to 16 bits. */
TARGET SPECIALISED floats decode_lanes(const uint8_t *codes, rankfit_dtype format)
{
    halves bits = load_halves(codes);

    if (format == RANKFIT_FLOAT8_E5M2)
        return widen_halves(bits << 8);
    bits = bits << 7 & 0xbf80;
    /* Only NaN's seven bits carry into the top of the exponent. */
    return widen_halves(bits | ((bits + 0x80) & 0x4000)) * 256.0F;
}

TARGET SPECIALISED void decode_to_floats(const struct decode_args *args, rankfit_dtype format,
                                         bool streaming)
{
    const uint8_t *codes = args->codes;
    float *values = args->values;
    size_t count = args->count;
    float scale = *args->scale;

    for (size_t i = 0; i < count; i += LANES) {
        __builtin_prefetch(codes + i + PREFETCH_BYTES);
        store_vector(values + i, decode_lanes(codes + i, format) / scale, streaming);
    }
}

/* Takes up to `count` elements off the front of `args`. */
static struct decode_args split_off(struct decode_args *args, size_t count)
{
    struct decode_args front = *args;

    front.count = count < args->count ? count : args->count;
    args->codes += front.count;
    args->values = (char *)args->values + front.count * value_bytes(args->dtype);
    args->count -= front.count;
    return front;
}

TARGET static void decode(const struct decode_args *args)
{
    size_t size = value_bytes(args->dtype);
    bool streaming = args->count * size >= STREAMING_BYTES;
    struct decode_args tail = *args;
    struct decode_args head = split_off(&tail, -(uintptr_t)args->values % CACHE_LINE / size);
    struct decode_args lines = split_off(
        &tail, is_ordinary(*args->scale) ? tail.count - tail.count % (CACHE_LINE / size) : 0);

    PORTABLE_PATH.decode(&head);
    if (args->dtype != RANKFIT_FLOAT32)
        decode_to_halves(&lines, streaming);
    else if (args->format == RANKFIT_FLOAT8_E4M3)
        decode_to_floats(&lines, RANKFIT_FLOAT8_E4M3, streaming);
    else
        decode_to_floats(&lines, RANKFIT_FLOAT8_E5M2, streaming);
    if (streaming)
        _mm_sfence();
    PORTABLE_PATH.decode(&tail);
}
