/* This path works on sixteen lanes, and needs x86-64 with AVX-512 F and BW. */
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

TARGET SPECIALISED words pack_bytes(const words parts[4])
{
    return (words)_mm512_packs_epi16(_mm512_packs_epi32((__m512i)parts[0], (__m512i)parts[1]),
                                     _mm512_packs_epi32((__m512i)parts[2], (__m512i)parts[3]));
}

/* Packing works within each 128 bits, which leaves the bytes out of order. */
TARGET SPECIALISED void store_packed(void *to, words packed)
{
    const words order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};

    _mm512_storeu_si512(to, _mm512_permutexvar_epi32((__m512i)order, (__m512i)packed));
}

TARGET SPECIALISED void store_vector(void *aligned, floats values, bool streaming)
{
    if (streaming)
        _mm512_stream_ps(aligned, values);
    else
        _mm512_store_ps(aligned, values);
}

/* The values of all 128 magnitudes fit in four registers, so each code is looked up. */
TARGET static void decode_to_halves(const struct decode_args *args, bool streaming)
{
    const uint8_t *codes = args->codes;
    uint16_t *values = args->values;
    size_t count = args->count;
    uint8_t magnitudes[FLOAT8_SIGN];
    uint16_t decoded[FLOAT8_SIGN];
    __m512i table[4];

    for (size_t code = 0; code < FLOAT8_SIGN; code++)
        magnitudes[code] = (uint8_t)code;
    PORTABLE_PATH.decode(&(struct decode_args){magnitudes, decoded, FLOAT8_SIGN, args->dtype,
                                               args->format, args->scale});
    memcpy(table, decoded, sizeof(table));
    for (size_t i = 0; i < count; i += sizeof(__m512i) / sizeof(*values)) {
        __m512i wide = _mm512_cvtepi8_epi16(_mm256_loadu_si256((const void *)(codes + i)));
        __m512i magnitude =
            _mm512_mask_blend_epi16(_mm512_test_epi16_mask(wide, _mm512_set1_epi16(0x40)),
                                    _mm512_permutex2var_epi16(table[0], wide, table[1]),
                                    _mm512_permutex2var_epi16(table[2], wide, table[3]));

        __builtin_prefetch(codes + i + PREFETCH_BYTES);
        store_vector(values + i, (floats)(magnitude | (wide & _mm512_set1_epi16(INT16_MIN))),
                     streaming);
    }
}

#include "vector_loops.h"

static bool available(void)
{
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw");
}

const struct cpu_path AVX512_PATH = {"avx512", available, encode, decode};
