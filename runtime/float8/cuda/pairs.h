/* These functions convert two elements at a time, as the GPU's instructions do. The first of a pair
 * is in the low bits. They give the bits of element.h, but for the payload of a decoded NaN. */
#ifndef RANKFIT_FLOAT8_PAIRS_H
#define RANKFIT_FLOAT8_PAIRS_H

#include <cuda_fp8.h>

#include "element.h"

#define INLINED static __device__ __forceinline__

/* For older GPUs cuda_fp8.h goes through float64, and element.h is the shorter way. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 890
#define HAS_FLOAT8_CONVERSIONS true
#elif defined(__CUDACC__)
#define HAS_FLOAT8_CONVERSIONS false
#endif

INLINED float2 widen_pair(uint32_t bits, rankfit_dtype dtype)
{
    float2 pair = {float_of_bits(bits << 16), float_of_bits(bits & 0xffff0000U)};
    __half2 halves;

    memcpy((void *)&halves, &bits, sizeof(bits));
    return dtype == RANKFIT_FLOAT16 ? __half22float2(halves) : pair;
}

INLINED uint32_t narrow_pair(float2 pair, rankfit_dtype dtype)
{
    __half2 halves = __float22half2_rn(pair);
    __nv_bfloat162 bfloats = __float22bfloat162_rn(pair);
    uint32_t bits;

    if (dtype == RANKFIT_FLOAT16)
        memcpy(&bits, &halves, sizeof(bits));
    else
        memcpy(&bits, &bfloats, sizeof(bits));
    return bits;
}

INLINED uint32_t encode_pair(float2 pair, rankfit_dtype format)
{
    if (HAS_FLOAT8_CONVERSIONS)
        return __nv_cvt_float2_to_fp8x2(pair, __NV_SATFINITE,
                                        format == RANKFIT_FLOAT8_E4M3 ? __NV_E4M3 : __NV_E5M2);
    return float8_encode(pair.x, limits_of(format)) | float8_encode(pair.y, limits_of(format)) << 8;
}

/* Of a word with four codes, the first pair or the second. */
INLINED float2 decode_pair(uint32_t word, bool second, rankfit_dtype format)
{
    uint16_t codes = (uint16_t)(second ? word >> 16 : word);
    float2 pair = {float8_decode((uint8_t)codes, format), float8_decode(codes >> 8, format)};

    /* e5m2 is the upper byte of a float16 on any GPU. */
    if (format == RANKFIT_FLOAT8_E5M2)
        return widen_pair(__byte_perm(word, 0, second ? 0x3424 : 0x1404), RANKFIT_FLOAT16);
    if (HAS_FLOAT8_CONVERSIONS)
        return __half22float2(__nv_cvt_fp8x2_to_halfraw2(codes, __NV_E4M3));
    return pair;
}

/* Under such a scale, no step of divide() overflows or underflows. */
INLINED bool is_ordinary_scale(float scale)
{
    return scale >= 0x1p-100F && scale <= 0x1p100F;
}

/* Gives value / scale, correctly rounded, in three instructions: the remainder of the first guess
 * is exact, and corrects it. That is not so for all floats, but is for all codes and ordinary
 * scales, which tests/runtime/float8/paths_test.c tries. The signs are chosen to keep a negative
 * zero. */
INLINED float divide(float value, float scale, float reciprocal, rankfit_dtype format)
{
    float guess = value * reciprocal;
    float excess = fmaf(guess, scale, -value);

    /* An infinity leaves a NaN here, which this replaces. Any true excess is far below 1. */
    if (format == RANKFIT_FLOAT8_E5M2)
        excess = fminf(excess, 1.0F);
    return fmaf(-excess, reciprocal, guess);
}

#endif
