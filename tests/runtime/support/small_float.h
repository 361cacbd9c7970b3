/* The 16-bit floats from their definition, so that the tests share no arithmetic with the library.
 */
#ifndef RANKFIT_TESTS_SMALL_FLOAT_H
#define RANKFIT_TESTS_SMALL_FLOAT_H

#include <math.h>
#include <stdint.h>

/* A format is named by its fraction bits; the other 15 are the exponent's. */
enum small_format {
    FORMAT_BFLOAT16 = 7,
    FORMAT_FLOAT16 = 10
};

static inline double small_float_value(uint16_t bits, enum small_format format)
{
    int unit = 1 << format;
    int top = 0x7fff / unit;
    int exponent = (bits & 0x7fff) / unit;
    int fraction = bits % unit;
    double magnitude = fraction ? NAN : INFINITY;

    if (exponent < top)
        magnitude = ldexp(exponent ? unit + fraction : 2 * fraction, exponent - top / 2) / unit;
    return bits & 0x8000 ? -magnitude : magnitude;
}

/* Rounds to nearest even. */
static inline uint16_t small_float_bits(double value, enum small_format format)
{
    int unit = 1 << format;
    int top = 0x7fff / unit;
    int exponent;
    double code;

    if (isnan(value))
        return top * unit + unit / 2;
    exponent = fabs(value) < ldexp(1, 1 - top / 2) ? 1 - top / 2 : ilogb(fmin(fabs(value), 1e60));
    code = nearbyint(ldexp(fabs(value) * unit, -exponent)) + (exponent + (top >> 1) - 1.0) * unit;
    return (uint16_t)fmin(code, top * unit) | (signbit(value) ? 0x8000 : 0);
}

#endif
