/* Sixteen lanes: x86-64 with AVX-512 F and BW. */
#include <immintrin.h>

#include "paths.h"

#define TARGET __attribute__((target("avx512f,avx512bw")))

enum {
    LANES = 16
};

typedef __m512 floats;
typedef int32_t words __attribute__((vector_size(4 * LANES)));
typedef uint16_t halves __attribute__((vector_size(2 * LANES)));

TARGET SPECIALISED words larger_words(words first, words second)
{
    return (words)_mm512_max_epi32((__m512i)first, (__m512i)second);
}

TARGET SPECIALISED words smaller_words(words first, words second)
{
    return (words)_mm512_min_epi32((__m512i)first, (__m512i)second);
}

TARGET SPECIALISED floats widen_halves(halves bits)
{
    return _mm512_cvtph_ps((__m256i)bits);
}

TARGET SPECIALISED halves narrow_floats(floats values)
{
    return (halves)_mm512_maskz_cvtps_ph(0xffff, values, _MM_FROUND_TO_NEAREST_INT);
}

TARGET SPECIALISED halves narrow_words(words values)
{
    return (halves)_mm512_cvtepi32_epi16((__m512i)values);
}

TARGET SPECIALISED floats load_values(const void *from, rankfit_dtype dtype)
{
    if (dtype == RANKFIT_FLOAT32)
        return _mm512_loadu_ps(from);
    if (dtype == RANKFIT_FLOAT16)
        return _mm512_cvtph_ps(_mm256_loadu_si256(from));
    return (floats)_mm512_slli_epi32(_mm512_cvtepu16_epi32(_mm256_loadu_si256(from)), 16);
}

TARGET SPECIALISED halves load_halves(const void *codes)
{
    return (halves)_mm256_cvtepi8_epi16(_mm_loadu_si128(codes));
}

TARGET SPECIALISED void store_codes(void *to, const words codes[4])
{
    const words order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    __m512i packed = _mm512_packs_epi16(_mm512_packs_epi32((__m512i)codes[0], (__m512i)codes[1]),
                                        _mm512_packs_epi32((__m512i)codes[2], (__m512i)codes[3]));

    /* Packing works within each 128 bits. */
    _mm512_storeu_si512(to, _mm512_permutexvar_epi32((__m512i)order, packed));
}

TARGET SPECIALISED void store_floats(void *aligned, floats values, bool streaming)
{
    if (streaming)
        _mm512_stream_ps(aligned, values);
    else
        _mm512_store_ps(aligned, values);
}

TARGET SPECIALISED void store_halves(void *aligned, halves values, bool streaming)
{
    if (streaming)
        _mm256_stream_si256(aligned, (__m256i)values);
    else
        _mm256_store_si256(aligned, (__m256i)values);
}

#include "vector_loops.h"

static bool available(void)
{
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw");
}

const struct cpu_path AVX512_PATH = {"avx512", available, encode, decode};
