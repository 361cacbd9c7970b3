/*
 * The loops of a vectorised path: element.h on all lanes at once. The file that includes this has
 * defined TARGET, LANES, the vectors `floats`, `words` and `halves`, and the steps that need its
 * own instructions: loads, stores, changes of width, minimum and maximum.
 */
#include "paths.h"

enum {
    /* Four vectors of values narrow to one of codes. */
    BLOCK = 4 * LANES,
    CACHE_LINE = 64,
    PREFETCH_BYTES = 2048,
    /* An output this large would push itself out of the cache, so it is written past it. */
    STREAMING_BYTES = 32 << 20
};

TARGET SPECIALISED words every_lane(int32_t bits)
{
    return (words){0} + bits;
}

TARGET SPECIALISED words magnitudes_of(floats values)
{
    return (words)values & (int32_t)FLOAT_MAGNITUDE_BITS;
}

/* float8_encode(), as a number from -128 to 127. */
TARGET SPECIALISED words encode_lanes(floats values, struct float8_limits limits)
{
    words magnitude = magnitudes_of(values);
    words clamped = smaller_words(magnitude, every_lane(limits.largest));
    words binade =
        larger_words(clamped & (int32_t)FLOAT_INFINITY_BITS, every_lane(limits.least_normal));
    words rounder = binade + (limits.dropped_bits << 23);
    words steps = (words)((floats)clamped + (floats)rounder) - rounder;
    words code = steps + ((binade - limits.least_normal) >> limits.dropped_bits);
    words is_nan = magnitude > (int32_t)FLOAT_INFINITY_BITS;

    code |= (words)values >> 31 & -(int32_t)FLOAT8_SIGN;
    return (is_nan & (int32_t)FLOAT8_NAN) | (~is_nan & code);
}

/* Does whole blocks. With RANKFIT_UINT8 for a format it only measures. */
TARGET SPECIALISED amax_bits encode_blocks(const struct encode_job *job, size_t count,
                                           rankfit_dtype dtype, rankfit_dtype format)
{
    const char *values = job->values;
    uint8_t *codes = job->codes;
    size_t size = value_bytes(dtype);
    float scale = format == RANKFIT_UINT8 ? 0 : *job->scale;
    words largest[2] = {{0}, {0}};
    amax_bits amax = 0;

    for (size_t i = 0; i < count; i += BLOCK) {
        words encoded[4];

        for (size_t line = 0; line < BLOCK * size; line += CACHE_LINE)
            __builtin_prefetch(values + i * size + line + PREFETCH_BYTES);
#pragma GCC unroll 4
        for (size_t part = 0; part < 4; part++) {
            floats loaded = load_values(values + (i + part * LANES) * size, dtype);

            largest[part % 2] = larger_words(largest[part % 2], magnitudes_of(loaded));
            encoded[part] = encode_lanes(loaded * scale, limits_of(format));
        }
        if (format != RANKFIT_UINT8)
            store_codes(codes + i, encoded);
    }
    for (int lane = 0; lane < LANES; lane++)
        amax = larger_bits(amax, larger_bits(largest[0][lane], largest[1][lane]));
    return amax;
}

TARGET SPECIALISED amax_bits encode_as(const struct encode_job *job, size_t count,
                                       rankfit_dtype dtype)
{
    if (!job->codes)
        return encode_blocks(job, count, dtype, RANKFIT_UINT8);
    if (job->format == RANKFIT_FLOAT8_E4M3)
        return encode_blocks(job, count, dtype, RANKFIT_FLOAT8_E4M3);
    return encode_blocks(job, count, dtype, RANKFIT_FLOAT8_E5M2);
}

TARGET static amax_bits encode(const struct encode_job *job)
{
    size_t count = job->count - job->count % BLOCK;
    struct encode_job rest = *job;
    amax_bits amax;

    if (job->dtype == RANKFIT_FLOAT32)
        amax = encode_as(job, count, RANKFIT_FLOAT32);
    else if (job->dtype == RANKFIT_FLOAT16)
        amax = encode_as(job, count, RANKFIT_FLOAT16);
    else
        amax = encode_as(job, count, RANKFIT_BFLOAT16);
    rest.values = (const char *)job->values + count * value_bytes(job->dtype);
    rest.codes = job->codes ? job->codes + count : NULL;
    rest.count -= count;
    return larger_bits(amax, PORTABLE_PATH.encode(&rest));
}

/* float8_decode(). Each code comes sign-extended to 16 bits. */
TARGET SPECIALISED floats decode_lanes(const uint8_t *codes, rankfit_dtype format)
{
    halves bits = load_halves(codes);

    if (format == RANKFIT_FLOAT8_E5M2)
        return widen_halves(bits << 8);
    bits = bits << 7 & 0xbf80;
    /* Only NaN's seven bits carry into the top of the exponent. */
    return widen_halves(bits | ((bits + 0x80) & 0x4000)) * 256.0F;
}

/* float_to_bfloat16(), sign-extended. */
TARGET SPECIALISED words round_to_bfloat16(floats values)
{
    words is_nan = magnitudes_of(values) > (int32_t)FLOAT_INFINITY_BITS;
    words bits = (words)values;

    /* A NaN from a division is quiet, so its upper half is NaN too. */
    return (bits + (~is_nan & (0x7fff + (bits >> 16 & 1)))) >> 16;
}

TARGET SPECIALISED void decode_vectors(const struct decode_job *job, rankfit_dtype dtype,
                                       rankfit_dtype format, bool streaming)
{
    const uint8_t *codes = job->codes;
    char *values = job->values;
    size_t count = job->count;
    float scale = *job->scale;

    for (size_t i = 0; i < count; i += LANES) {
        floats decoded = decode_lanes(codes + i, format) / scale;
        char *to = values + i * value_bytes(dtype);

        if (dtype == RANKFIT_FLOAT32)
            store_floats(to, decoded, streaming);
        else if (dtype == RANKFIT_FLOAT16)
            store_halves(to, narrow_floats(decoded), streaming);
        else
            store_halves(to, narrow_words(round_to_bfloat16(decoded)), streaming);
    }
}

TARGET SPECIALISED void decode_as(const struct decode_job *job, rankfit_dtype dtype)
{
    bool streaming = job->count * value_bytes(dtype) >= STREAMING_BYTES;

    if (job->format == RANKFIT_FLOAT8_E4M3)
        decode_vectors(job, dtype, RANKFIT_FLOAT8_E4M3, streaming);
    else
        decode_vectors(job, dtype, RANKFIT_FLOAT8_E5M2, streaming);
    if (streaming)
        _mm_sfence();
}

/* Takes up to `count` elements off the front of `job`. */
static struct decode_job split_off(struct decode_job *job, size_t count)
{
    struct decode_job front = *job;

    front.count = count < job->count ? count : job->count;
    job->codes += front.count;
    job->values = (char *)job->values + front.count * value_bytes(job->dtype);
    job->count -= front.count;
    return front;
}

TARGET static void decode(const struct decode_job *job)
{
    struct decode_job tail = *job;
    struct decode_job head =
        split_off(&tail, -(uintptr_t)job->values % CACHE_LINE / value_bytes(job->dtype));
    struct decode_job aligned = split_off(&tail, tail.count - tail.count % LANES);

    PORTABLE_PATH.decode(&head);
    if (job->dtype == RANKFIT_FLOAT32)
        decode_as(&aligned, RANKFIT_FLOAT32);
    else if (job->dtype == RANKFIT_FLOAT16)
        decode_as(&aligned, RANKFIT_FLOAT16);
    else
        decode_as(&aligned, RANKFIT_BFLOAT16);
    PORTABLE_PATH.decode(&tail);
}
