/* Eight lanes: x86-64 with AVX2 and F16C. */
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

TARGET SPECIALISED halves narrow_floats(floats values)
{
    return (halves)_mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT);
}

TARGET SPECIALISED halves narrow_words(words values)
{
    return (halves)_mm_packs_epi32(_mm256_castsi256_si128((__m256i)values),
                                   _mm256_extracti128_si256((__m256i)values, 1));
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

TARGET SPECIALISED void store_codes(void *to, const words codes[4])
{
    __m256i packed = _mm256_packs_epi16(_mm256_packs_epi32((__m256i)codes[0], (__m256i)codes[1]),
                                        _mm256_packs_epi32((__m256i)codes[2], (__m256i)codes[3]));

    /* Packing works within each 128 bits. */
    _mm256_storeu_si256(
        to, _mm256_permutevar8x32_epi32(packed, (__m256i)(words){0, 4, 1, 5, 2, 6, 3, 7}));
}

TARGET SPECIALISED void store_floats(void *aligned, floats values, bool streaming)
{
    if (streaming)
        _mm256_stream_ps(aligned, values);
    else
        _mm256_store_ps(aligned, values);
}

TARGET SPECIALISED void store_halves(void *aligned, halves values, bool streaming)
{
    if (streaming)
        _mm_stream_si128(aligned, (__m128i)values);
    else
        _mm_store_si128(aligned, (__m128i)values);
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
