/* A stand-in for what CUDA gives a kernel to convert and move bits with, so that C can compile
 * pairs.h. The float8 conversions are the host's versions from CUDA's own header. */
#ifndef RANKFIT_TESTS_INTRINSICS_H
#define RANKFIT_TESTS_INTRINSICS_H

#include <cuda_fp8.h>
#include <math.h>

#include "half.h"
#include "kernels_on_cpu.h"

#undef __device__
#undef __forceinline__
#define __device__
#define __forceinline__ inline __attribute__((always_inline))

#define HAS_FLOAT8_CONVERSIONS has_float8_conversions

#define __half2 __half2_raw
#define __nv_bfloat162 __nv_bfloat162_raw
#define __half22float2 halves_to_floats
#define __float22half2_rn floats_to_halves
#define __float22bfloat162_rn floats_to_bfloats
#define __byte_perm permute_bytes
#define __vmaxu2 larger_halves

static inline float2 halves_to_floats(__half2_raw pair)
{
    return (float2){float16_to_float(pair.x), float16_to_float(pair.y)};
}

static inline __half2_raw floats_to_halves(float2 pair)
{
    return (__half2_raw){float_to_float16(pair.x), float_to_float16(pair.y)};
}

static inline __nv_bfloat162_raw floats_to_bfloats(float2 pair)
{
    return (__nv_bfloat162_raw){float_to_bfloat16(pair.x), float_to_bfloat16(pair.y)};
}

/* Each hexadecimal digit of `selector` picks one of the eight bytes. */
static inline uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selector)
{
    uint64_t bytes = (uint64_t)high << 32 | low;
    uint32_t result = 0;

    for (int i = 0; i < 4; i++)
        result |= (uint32_t)(bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
    return result;
}

static inline uint32_t larger_halves(uint32_t first, uint32_t second)
{
    return ((first >> 16 > second >> 16 ? first : second) & 0xffff0000U) |
           (((uint16_t)first > (uint16_t)second ? first : second) & 0xffffU);
}

#endif
