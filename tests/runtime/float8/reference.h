/* Float8 from its definition, so that the tests share no arithmetic with the library. */
#ifndef RANKFIT_TESTS_FLOAT8_REFERENCE_H
#define RANKFIT_TESTS_FLOAT8_REFERENCE_H

#include <rankfit.h>
#include <string.h>

#include "../support/small_float.h"

#define E4M3 RANKFIT_FLOAT8_E4M3
#define E5M2 RANKFIT_FLOAT8_E5M2

static const rankfit_dtype FORMATS[] = {E4M3, E5M2};
static const rankfit_dtype VALUE_TYPES[] = {RANKFIT_FLOAT32, RANKFIT_FLOAT16, RANKFIT_BFLOAT16};

static inline float code_value(uint8_t code, rankfit_dtype format)
{
    int exponent = (code & 0x7f) / 8;
    double magnitude = ldexp(exponent ? 8 + code % 8 : 2 * (code % 8), exponent - 10);

    if (format == E5M2)
        return (float)small_float_value(code << 8, FORMAT_FLOAT16);
    return (code & 0x7f) == 0x7f ? NAN : (float)(code & 0x80 ? -magnitude : magnitude);
}

/* The nearest finite one; of two, the even. */
static inline uint8_t nearest_code(float value, rankfit_dtype format)
{
    int fraction_bits = format == E4M3 ? 3 : 2;
    int least_exponent = format == E4M3 ? -6 : -14;
    double magnitude = fmin(fabs((double)value), format == E4M3 ? 448 : 57344);
    int exponent = ilogb(fmax(magnitude, ldexp(1, least_exponent)));
    int steps = (int)nearbyint(ldexp(magnitude, fraction_bits - exponent));

    if (isnan(value))
        return 0x7f;
    return (steps + ((exponent - least_exponent) << fraction_bits)) | (signbit(value) ? 0x80 : 0);
}

static inline enum small_format small_format_of(rankfit_dtype dtype)
{
    return dtype == RANKFIT_FLOAT16 ? FORMAT_FLOAT16 : FORMAT_BFLOAT16;
}

static inline float value_at(const void *values, size_t index, rankfit_dtype dtype)
{
    if (dtype == RANKFIT_FLOAT32)
        return ((const float *)values)[index];
    return (float)small_float_value(((const uint16_t *)values)[index], small_format_of(dtype));
}

static inline void set_value(void *values, size_t index, rankfit_dtype dtype, float value)
{
    if (dtype == RANKFIT_FLOAT32)
        ((float *)values)[index] = value;
    else
        ((uint16_t *)values)[index] = small_float_bits(value, small_format_of(dtype));
}

static inline float rounded_to(rankfit_dtype dtype, float value)
{
    if (dtype == RANKFIT_FLOAT32)
        return value;
    return value_at(&(uint16_t){small_float_bits(value, small_format_of(dtype))}, 0, dtype);
}

/* The zeros differ, and all NaNs are alike. */
static inline bool same_value(float first, float second)
{
    return isnan(first) ? isnan(second) : first == second && !signbit(first) == !signbit(second);
}

static inline float float_with_bits(uint32_t bits)
{
    float value;

    memcpy(&value, &bits, sizeof(value));
    return value;
}

#endif
