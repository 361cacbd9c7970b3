/* This path is plain C, which the compiler vectorises as far as every CPU of the architecture
 * allows. The other paths leave it their remainders and their unusual scales. */
#include "paths.h"

SPECIALISED amax_bits encode_as(const struct encode_args *args, rankfit_dtype dtype)
{
    const void *restrict values = args->values;
    uint8_t *restrict codes = args->codes;
    size_t count = args->count;
    struct float8_limits limits = limits_of(args->format);
    float scale = codes ? *args->scale : 0;
    amax_bits amax = 0;

    if (!codes) {
        for (size_t i = 0; i < count; i++)
            amax = larger_bits(amax, magnitude_of(load_value(values, i, dtype)));
        return amax;
    }
    for (size_t i = 0; i < count; i++) {
        float value = load_value(values, i, dtype);

        amax = larger_bits(amax, magnitude_of(value));
        codes[i] = float8_encode(value * scale, limits);
    }
    return amax;
}

static amax_bits encode(const struct encode_args *args)
{
    if (args->dtype == RANKFIT_FLOAT32)
        return encode_as(args, RANKFIT_FLOAT32);
    if (args->dtype == RANKFIT_FLOAT16)
        return encode_as(args, RANKFIT_FLOAT16);
    return encode_as(args, RANKFIT_BFLOAT16);
}

/* Beyond a few hundred codes it is less work to decode all 256 once, and look them up. */
SPECIALISED void decode_as(const struct decode_args *args, rankfit_dtype dtype)
{
    const uint8_t *restrict codes = args->codes;
    char *restrict values = args->values;
    size_t count = args->count;
    size_t size = value_bytes(dtype);
    float scale = *args->scale;
    union {
        float wide[UINT8_MAX + 1];
        uint16_t narrow[UINT8_MAX + 1];
    } table;

    if (count <= UINT8_MAX) {
        for (size_t i = 0; i < count; i++)
            store_value(values, i, dtype, float8_decode(codes[i], args->format) / scale);
        return;
    }
    for (size_t code = 0; code <= UINT8_MAX; code++)
        store_value(&table, code, dtype, float8_decode((uint8_t)code, args->format) / scale);
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        memcpy(values + i * size, (const char *)&table + codes[i] * size, size);
}

static void decode(const struct decode_args *args)
{
    if (args->dtype == RANKFIT_FLOAT32)
        decode_as(args, RANKFIT_FLOAT32);
    else if (args->dtype == RANKFIT_FLOAT16)
        decode_as(args, RANKFIT_FLOAT16);
    else
        decode_as(args, RANKFIT_BFLOAT16);
}

static bool available(void)
{
    return true;
}

const struct cpu_path PORTABLE_PATH = {"portable", available, encode, decode};
