/* These functions encode and decode one float8 element, on the host and in the CUDA kernels alike.
 * They have no branches on values, so that loops over them vectorise. */
#ifndef RANKFIT_FLOAT8_ELEMENT_H
#define RANKFIT_FLOAT8_ELEMENT_H

#include "half.h"
#include "rankfit.h"

#define FLOAT8_NAN 0x7fU
#define FLOAT8_SIGN 0x80U

/* A magnitude as the bits of its float32. These compare as the numbers do, with infinity above all
 * and NaN above that, so an integer maximum cannot lose a NaN as a floating one may. */
typedef int32_t amax_bits;

/* Nothing was measured. Any measurement is larger. */
#define NO_AMAX (-1)

/* A format, in terms of float32's bits. */
struct float8_limits {
    int32_t largest;
    int32_t least_normal;
    int dropped_bits; /* of the mantissa */
};

ELEMENT_FUNCTION struct float8_limits limits_of(rankfit_dtype format)
{
    struct float8_limits e4m3 = {0x43e00000, (127 - 6) << 23, 23 - 3};  /* 448, 2^-6 */
    struct float8_limits e5m2 = {0x47600000, (127 - 14) << 23, 23 - 2}; /* 57344, 2^-14 */

    return format == RANKFIT_FLOAT8_E4M3 ? e4m3 : e5m2;
}

ELEMENT_FUNCTION int32_t larger_bits(int32_t first, int32_t second)
{
    return first > second ? first : second;
}

ELEMENT_FUNCTION amax_bits magnitude_of(float value)
{
    return (amax_bits)(bits_of_float(value) & FLOAT_MAGNITUDE_BITS);
}

ELEMENT_FUNCTION bool is_nan_amax(amax_bits amax)
{
    return amax > (amax_bits)FLOAT_INFINITY_BITS;
}

ELEMENT_FUNCTION uint8_t float8_encode(float value, struct float8_limits limits)
{
    int32_t magnitude = magnitude_of(value);
    int32_t clamped = magnitude < limits.largest ? magnitude : limits.largest;
    int32_t binade = larger_bits(clamped & (int32_t)FLOAT_INFINITY_BITS, limits.least_normal);
    /* Floats from `rounder` up are as far apart as the format's values in this binade. So the sum
     * does the rounding, and its low bits count those steps from zero. */
    uint32_t rounder = binade + (limits.dropped_bits << 23);
    uint32_t steps = bits_of_float(float_of_bits(clamped) + float_of_bits(rounder)) - rounder;
    uint32_t code = steps + ((binade - limits.least_normal) >> limits.dropped_bits);
    uint32_t sign = bits_of_float(value) >> 24 & FLOAT8_SIGN;

    return (uint8_t)choose_bits(is_nan_amax(magnitude), FLOAT8_NAN, code | sign);
}

/* e5m2 is the upper byte of a float16. e4m3 fits one bit lower, where it reads 256 times too small,
 * and has NaN at the top of a binade that is otherwise finite. */
ELEMENT_FUNCTION float float8_decode(uint8_t code, rankfit_dtype format)
{
    uint32_t magnitude = code & ~FLOAT8_SIGN;
    uint32_t half = choose_bits(magnitude == FLOAT8_NAN, 0x7f80, magnitude << 7);

    if (format == RANKFIT_FLOAT8_E5M2)
        return float16_to_float((uint16_t)(code << 8));
    return float16_to_float((uint16_t)(half | (code & FLOAT8_SIGN) << 8)) * 256.0F;
}

ELEMENT_FUNCTION float load_value(const void *values, size_t index, rankfit_dtype dtype)
{
    if (dtype == RANKFIT_FLOAT32)
        return ((const float *)values)[index];
    if (dtype == RANKFIT_FLOAT16)
        return float16_to_float(((const uint16_t *)values)[index]);
    return bfloat16_to_float(((const uint16_t *)values)[index]);
}

ELEMENT_FUNCTION void store_value(void *values, size_t index, rankfit_dtype dtype, float value)
{
    if (dtype == RANKFIT_FLOAT32)
        ((float *)values)[index] = value;
    else if (dtype == RANKFIT_FLOAT16)
        ((uint16_t *)values)[index] = float_to_float16(value);
    else
        ((uint16_t *)values)[index] = float_to_bfloat16(value);
}

ELEMENT_FUNCTION size_t value_bytes(rankfit_dtype dtype)
{
    return dtype == RANKFIT_FLOAT32 ? sizeof(float) : sizeof(uint16_t);
}

#endif
