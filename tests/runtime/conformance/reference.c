#include "reference.h"

#include <string.h>

#include "../support/small_float.h"

/* 0 for other types. */
static int precision_of(rankfit_dtype dtype)
{
    static const int BITS[] = {[RANKFIT_FLOAT64] = 53,
                               [RANKFIT_FLOAT32] = 24,
                               [RANKFIT_FLOAT16] = FORMAT_FLOAT16 + 1,
                               [RANKFIT_BFLOAT16] = FORMAT_BFLOAT16 + 1};

    return dtype < COUNT_OF(BITS) ? BITS[dtype] : 0;
}

static uint64_t scramble(uint64_t word)
{
    for (int round = 0; round < 2; round++)
        word = (word ^ word >> 31) * 0x9e3779b97f4a7c15U + 1;
    return word ^ word >> 29;
}

void fill_tensor(void *data, size_t first, size_t count, rankfit_dtype dtype, uint64_t seed)
{
    size_t size = rankfit_dtype_size(dtype);
    int precision = precision_of(dtype);

    for (size_t i = 0; i < count; i++) {
        uint64_t bits[2] = {scramble(scramble(seed) + first + i), scramble(seed + first + i)};
        double real = precision ? (double)((int64_t)bits[0] >> (67 - precision)) / 4 : 0;

        if (dtype == RANKFIT_FLOAT64)
            ((double *)data)[i] = real;
        else if (dtype == RANKFIT_FLOAT32)
            ((float *)data)[i] = (float)real;
        else if (precision)
            ((uint16_t *)data)[i] = small_float_bits(real, precision - 1);
        else
            memcpy((char *)data + i * size, bits, size);
    }
}

static double real_at(const void *data, size_t i, rankfit_dtype dtype)
{
    if (dtype == RANKFIT_FLOAT64)
        return ((const double *)data)[i];
    if (dtype == RANKFIT_FLOAT32)
        return ((const float *)data)[i];
    return small_float_value(((const uint16_t *)data)[i], precision_of(dtype) - 1);
}

static void check_real(const void *result, void *const *parts, int ranks, size_t i,
                       rankfit_dtype dtype, rankfit_op op)
{
    double expected = real_at(parts[0], i, dtype);
    double magnitudes = fabs(expected);
    double tolerance = 0;

    for (int rank = 1; rank < ranks; rank++) {
        double value = real_at(parts[rank], i, dtype);

        magnitudes += fabs(value);
        expected = op == RANKFIT_MIN   ? fmin(expected, value)
                   : op == RANKFIT_MAX ? fmax(expected, value)
                                       : expected + value;
    }
    if (op == RANKFIT_AVERAGE)
        expected /= ranks;
    /* NCCL rounds 1 / ranks, each product with it, and each sum. A power of two is exact. */
    if (op == RANKFIT_AVERAGE && (ranks & (ranks - 1)))
        tolerance = ldexp((ranks + 2) * magnitudes / ranks, -precision_of(dtype));
    if (!(fabs(real_at(result, i, dtype) - expected) <= tolerance))
        FAIL("element %zu is %.17g, not %.17g", i, real_at(result, i, dtype), expected);
}

static int64_t integer_at(const void *data, size_t i, rankfit_dtype dtype)
{
    if (dtype == RANKFIT_INT64)
        return ((const int64_t *)data)[i];
    return dtype == RANKFIT_INT32 ? ((const int32_t *)data)[i] : ((const uint8_t *)data)[i];
}

static void check_integer(const void *result, void *const *parts, int ranks, size_t i,
                          rankfit_dtype dtype, rankfit_op op)
{
    int64_t expected = integer_at(parts[0], i, dtype);

    for (int rank = 1; rank < ranks; rank++) {
        int64_t value = integer_at(parts[rank], i, dtype);

        if (op == RANKFIT_SUM || op == RANKFIT_AVERAGE)
            expected = (int64_t)((uint64_t)expected + (uint64_t)value);
        else if (op == RANKFIT_MIN ? value < expected : value > expected)
            expected = value;
    }
    if (dtype != RANKFIT_INT64)
        expected = dtype == RANKFIT_INT32 ? (int32_t)expected : (uint8_t)expected;
    if (op == RANKFIT_AVERAGE)
        expected /= ranks;
    if (integer_at(result, i, dtype) != expected)
        FAIL("element %zu is %lld, not %lld", i, (long long)integer_at(result, i, dtype),
             (long long)expected);
}

void check_reduction(const void *result, void *const *parts, int ranks, size_t count,
                     rankfit_dtype dtype, rankfit_op op)
{
    for (size_t i = 0; i < count; i++)
        (precision_of(dtype) ? check_real : check_integer)(result, parts, ranks, i, dtype, op);
}
