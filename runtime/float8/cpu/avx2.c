/* This path works on eight lanes, and needs x86-64 with AVX2 and F16C. */
#include <cpuid.h>
#include <immintrin.h>

#include "paths.h"

#define TARGET __attribute__((target("avx2,f16c")))

enum {
    LANES = 8
};

typedef __m256 floats;
typedef int32_t words __attribute__((vector_size(4 * LANES)));
typedef uint16_t halves __attribute__((vector_size(2 * LANES)));

TARGET SPECIALISED words larger_words(words first, words second)
{
    return (words)_mm256_max_epi32((__m256i)first, (__m256i)second);
}

TARGET SPECIALISED words smaller_words(words first, words second)
{
    return (words)_mm256_min_epi32((__m256i)first, (__m256i)second);
}

TARGET SPECIALISED floats widen_halves(halves bits)
{
    return _mm256_cvtph_ps((__m128i)bits);
}

TARGET SPECIALISED floats load_values(const void *from, rankfit_dtype dtype)
{
    if (dtype == RANKFIT_FLOAT32)
        return _mm256_loadu_ps(from);
    if (dtype == RANKFIT_FLOAT16)
        return _mm256_cvtph_ps(_mm_loadu_si128(from));
    return (floats)_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128(from)), 16);
}

TARGET SPECIALISED halves load_halves(const void *codes)
{
    return (halves)_mm_cvtepi8_epi16(_mm_loadl_epi64(codes));
}

TARGET SPECIALISED words pack_bytes(const words parts[4])
{
    return (words)_mm256_packs_epi16(_mm256_packs_epi32((__m256i)parts[0], (__m256i)parts[1]),
                                     _mm256_packs_epi32((__m256i)parts[2], (__m256i)parts[3]));
}

/* Packing works within each 128 bits, which leaves the bytes out of order. */
TARGET SPECIALISED void store_packed(void *to, words packed)
{
    const words order = {0, 4, 1, 5, 2, 6, 3, 7};

    _mm256_storeu_si256(to, _mm256_permutevar8x32_epi32((__m256i)packed, (__m256i)order));
}

TARGET SPECIALISED void store_vector(void *aligned, floats values, bool streaming)
{
    if (streaming)
        _mm256_stream_ps(aligned, values);
    else
        _mm256_store_ps(aligned, values);
}

/* Without a permute of 16-bit lanes, dividing and rounding loses to the portable path's table. */
static void decode_to_halves(const struct decode_args *args, bool streaming)
{
    (void)streaming;
    PORTABLE_PATH.decode(args);
}

#include "vector_loops.h"

/* clang 14 does not know "f16c" by name. */
static bool available(void)
{
    unsigned eax, ebx, ecx, edx;

    return __builtin_cpu_supports("avx2") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) &&
           (ecx & bit_F16C);
}

const struct cpu_path AVX2_PATH = {"avx2", available, encode, decode};
