/* These functions convert between float32 and the two 16-bit floats, and round to nearest even.
 * They select with masks in place of branches, so that the compiler can vectorise loops over
 * them. */
#ifndef RANKFIT_HALF_H
#define RANKFIT_HALF_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* For a function with such loops: the loader picks the widest version that the CPU has. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && \
    !defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif

/* For a function that the CUDA kernels call too. */
#ifdef __CUDACC__
#define ELEMENT_FUNCTION static inline __host__ __device__
#else
#define ELEMENT_FUNCTION static inline
#endif

#define FLOAT_INFINITY_BITS 0x7f800000U
#define FLOAT_MAGNITUDE_BITS 0x7fffffffU
/* What separates the exponent biases, 127 and 15, in a float's exponent field. */
#define FLOAT16_REBIAS (112U << 23)

ELEMENT_FUNCTION uint32_t bits_of_float(float value)
{
    uint32_t bits;

    memcpy(&bits, &value, sizeof(bits));
    return bits;
}

ELEMENT_FUNCTION float float_of_bits(uint32_t bits)
{
    float value;

    memcpy(&value, &bits, sizeof(value));
    return value;
}

ELEMENT_FUNCTION uint32_t choose_bits(bool condition, uint32_t if_true, uint32_t if_false)
{
    uint32_t mask = 0U - condition;

    return (if_true & mask) | (if_false & ~mask);
}

ELEMENT_FUNCTION uint32_t shift_to_nearest_even(uint32_t bits, unsigned shift)
{
    return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

ELEMENT_FUNCTION float bfloat16_to_float(uint16_t half)
{
    return float_of_bits((uint32_t)half << 16);
}

ELEMENT_FUNCTION uint16_t float_to_bfloat16(float value)
{
    uint32_t bits = bits_of_float(value);
    bool is_nan = (bits & FLOAT_MAGNITUDE_BITS) > FLOAT_INFINITY_BITS;

    return (uint16_t)choose_bits(is_nan, bits >> 16 | 0x40, shift_to_nearest_even(bits, 16));
}

ELEMENT_FUNCTION float float16_to_float(uint16_t half)
{
    uint32_t magnitude = half & 0x7fffU;
    uint32_t bits = (magnitude << 13) + FLOAT16_REBIAS;
    uint32_t subnormal = bits_of_float((float)(int32_t)magnitude * 0x1p-24F);

    bits = choose_bits(magnitude >= 0x7c00, bits | FLOAT_INFINITY_BITS, bits);
    bits = choose_bits(magnitude < 0x0400, subnormal, bits);
    return float_of_bits(bits | (half & 0x8000U) << 16);
}

ELEMENT_FUNCTION uint16_t float_to_float16(float value)
{
    uint32_t bits = bits_of_float(value);
    uint32_t magnitude = bits & FLOAT_MAGNITUDE_BITS;
    uint32_t half = shift_to_nearest_even(magnitude - FLOAT16_REBIAS, 13);
    /* Floats above 0.5 are 2^-24 apart, as float16's subnormals are, so the sum does the rounding.
     */
    uint32_t subnormal = bits_of_float(float_of_bits(magnitude) + 0.5F) - bits_of_float(0.5F);

    half = choose_bits(magnitude < bits_of_float(0x1p-14F), subnormal, half);
    half = choose_bits(magnitude >= bits_of_float(0x1p16F), 0x7c00, half);
    half = choose_bits(magnitude > FLOAT_INFINITY_BITS, 0x7e00, half);
    return (uint16_t)(half | (bits >> 16 & 0x8000));
}

#endif
