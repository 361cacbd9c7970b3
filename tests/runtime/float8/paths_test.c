/* A CPU path, or the source of the CUDA kernels, against the host's conversions in CUDA's
 * cuda_fp8.h.
 *
 *   float8_paths_test PATH    one path, on a sample with every edge case
 *   float8_paths_test --all   every path that the CPU has and the kernels, on all 2^32 floats */
#include <cuda_fp8.h>
#include <stdio.h>
#include <stdlib.h>

#include "../support/rank.h"
#include "kernel_paths.h"
#include "reference.h"

enum {
    SKIPPED = 77,
    BATCH = 1 << 16,
    GUARD = 0x5a
};

/* Ordinary ones, the ends of what a scaling gives, and those that only a caller could. */
static const float SCALES[] = {
    1,      224, 0.3F,     65504, 5.7344e16F,       0x1p-126F,     0x1p127F,
    -1.75F, 0,   INFINITY, NAN,   0x1.000002p-100F, 0x1.fffffep99F};

static uint8_t cuda_code(float value, rankfit_dtype format)
{
    return __nv_cvt_float_to_fp8(value, __NV_SATFINITE, format == E4M3 ? __NV_E4M3 : __NV_E5M2);
}

static float cuda_value(uint8_t code, rankfit_dtype format)
{
    __half_raw half = __nv_cvt_fp8_to_halfraw(code, format == E4M3 ? __NV_E4M3 : __NV_E5M2);

    return value_at(&half.x, 0, RANKFIT_FLOAT16);
}

/* `paths` ends with NULL. */
static void check_encode(const struct cpu_path *const *paths, const void *values, size_t count,
                         rankfit_dtype dtype, rankfit_dtype format, float scale)
{
    static uint8_t expected[BATCH + 1], codes[BATCH + 1];
    struct encode_args args = {values, count, dtype, format, NULL, &scale, NULL, NULL};
    float amax = 0;

    for (size_t i = 0; i < count; i++) {
        float value = value_at(values, i, dtype);

        expected[i] = cuda_code(value * scale, format);
        if (isnan(value) || fabsf(value) > amax)
            amax = fabsf(value);
    }
    expected[count] = GUARD;
    for (; *paths; paths++) {
        set_context("%s, type %d, format %d, scale %a, count %zu", (*paths)->name, dtype, format,
                    scale, count);
        args.codes = NULL;
        CHECK(same_value(float_with_bits((*paths)->encode(&args)), amax));
        args.codes = memset(codes, GUARD, count + 1);
        CHECK(same_value(float_with_bits((*paths)->encode(&args)), amax));
        for (size_t i = 0; i <= count; i++)
            if (codes[i] != expected[i])
                FAIL("code %zu is %#x, not %#x", i, codes[i], expected[i]);
    }
}

static void fill_floats(float *values, uint32_t first, uint32_t stride)
{
    for (uint32_t i = 0; i < BATCH; i++)
        values[i] = float_with_bits(first + i * stride);
}

/* The upper 16 bits take every value. With these lower ones that gives each code, each tie between
 * two, and the floats on either side, in all binades: zeros, subnormals, infinities and NaNs too.
 */
static void check_edge_floats(const struct cpu_path *const *paths, rankfit_dtype format)
{
    static const uint32_t LOWER_BITS[] = {0, 1, 0x1000, 0x7fff, 0x8000, 0xffff};
    static float values[BATCH];

    for (size_t i = 0; i < COUNT_OF(LOWER_BITS); i++) {
        fill_floats(values, LOWER_BITS[i], 1 << 16);
        check_encode(paths, values, BATCH, RANKFIT_FLOAT32, format, 1);
    }
    for (size_t i = 0; i < COUNT_OF(SCALES); i++) {
        fill_floats(values, i, 0x9e3779b1);
        check_encode(paths, values, BATCH, RANKFIT_FLOAT32, format, SCALES[i]);
    }
}

static void check_all_halves(const struct cpu_path *const *paths, rankfit_dtype format)
{
    static uint16_t values[BATCH];

    for (size_t i = 0; i < BATCH; i++)
        values[i] = (uint16_t)i;
    for (size_t i = 0; i < COUNT_OF(SCALES); i++) {
        check_encode(paths, values, BATCH, RANKFIT_FLOAT16, format, SCALES[i]);
        check_encode(paths, values, BATCH, RANKFIT_BFLOAT16, format, SCALES[i]);
    }
}

/* Each buffer ends with its values, so that a sanitizer sees a read beyond. */
static void check_lengths(const struct cpu_path *const *paths, rankfit_dtype dtype,
                          rankfit_dtype format)
{
    static const float PEAKS[] = {-300, INFINITY, NAN};
    size_t size = rankfit_dtype_size(dtype);

    for (size_t count = 1; count <= 140; count++) {
        char *buffer = malloc((count + 1) * size);
        char *values = buffer + size;

        CHECK(buffer);
        for (size_t i = 0; i < count; i++)
            set_value(values, i, dtype, (float)i - 70.5F);
        for (size_t peak = count < 140 ? count - 1 : 0; peak < count; peak++) {
            for (size_t i = 0; i < COUNT_OF(PEAKS); i++) {
                set_value(values, peak, dtype, PEAKS[i]);
                check_encode(paths, values, count, dtype, format, 1.5F);
            }
            set_value(values, peak, dtype, 1);
        }
        free(buffer);
    }
}

static void check_decode(const struct cpu_path *path, size_t count, size_t offset,
                         rankfit_dtype dtype, rankfit_dtype format, float scale)
{
    /* Odd, so that each code comes to each lane. */
    enum {
        PERIOD = 257
    };
    size_t size = rankfit_dtype_size(dtype);
    uint8_t *codes = host_buffer(count);
    char *buffer = host_buffer((offset + count) * size);
    char *values = buffer + offset * size;

    set_context("%s, type %d, format %d, scale %a, count %zu", path->name, dtype, format, scale,
                count);
    for (size_t i = 0; i < count; i++)
        codes[i] = (uint8_t)(i % PERIOD + 1);
    values[count * size] = GUARD;
    path->decode(&(struct decode_args){codes, values, count, dtype, format, &scale});
    EQUAL(values[count * size], GUARD);
    for (size_t i = 0; i < count; i++) {
        if (i >= PERIOD && memcmp(values + i * size, values + i % PERIOD * size, size) == 0)
            continue;
        if (!same_value(value_at(values, i, dtype),
                        rounded_to(dtype, cuda_value(codes[i], format) / scale)))
            FAIL("code %#x at %zu gives %a", codes[i], i, value_at(values, i, dtype));
    }
    free(buffer);
    free(codes);
}

static void check_way_back(const struct cpu_path *path, rankfit_dtype dtype, rankfit_dtype format)
{
    for (size_t i = 0; i < COUNT_OF(SCALES); i++)
        for (size_t offset = 0; offset < 2; offset++)
            check_decode(path, 9000, offset * (i + 1), dtype, format, SCALES[i]);
    for (uint32_t bits = 1; bits < 0x7f800000; bits += 0x3a5f17)
        check_decode(path, 600, 0, dtype, format, float_with_bits(bits));
    for (size_t count = 0; count < 100; count++)
        for (size_t offset = 0; offset < 32; offset++)
            check_decode(path, count, offset, dtype, format, 3);
    /* Large enough to be written past the cache. */
    if (path->available && format == E4M3 && dtype != RANKFIT_FLOAT16)
        check_decode(path, (32 << 20) / rankfit_dtype_size(dtype) + 77, 1, dtype, format, 3);
}

/* The suite that runs on GPUs takes its expected values from reference.h. */
static void check_reference(rankfit_dtype format)
{
    for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 1 << 16)
        for (int step = -1; step <= 1; step++)
            EQUAL(nearest_code(float_with_bits(bits + step), format),
                  cuda_code(float_with_bits(bits + step), format));
    for (int code = 0; code <= UINT8_MAX; code++)
        CHECK(same_value(code_value(code, format), cuda_value(code, format)));
}

static int check_sample(const char *name)
{
    const struct cpu_path *paths[] = {find_cpu_path(name), NULL};

    for (const struct cpu_path *const *path = KERNEL_PATHS; *path; path++)
        if (strcmp((*path)->name, name) == 0)
            paths[0] = *path;
    if (!paths[0]) {
        printf("this CPU cannot run the path '%s'\n", name);
        return SKIPPED;
    }
    check_division(61);
    for (size_t f = 0; f < COUNT_OF(FORMATS); f++) {
        check_reference(FORMATS[f]);
        check_edge_floats(paths, FORMATS[f]);
        check_all_halves(paths, FORMATS[f]);
        for (size_t t = 0; t < COUNT_OF(VALUE_TYPES); t++) {
            check_lengths(paths, VALUE_TYPES[t], FORMATS[f]);
            check_way_back(paths[0], VALUE_TYPES[t], FORMATS[f]);
        }
    }
    return EXIT_SUCCESS;
}

static int check_all_floats(void)
{
    static float values[BATCH];
    const struct cpu_path *paths[8] = {NULL};
    size_t count = 0;

    for (const struct cpu_path *const *path = CPU_PATHS; *path; path++)
        if ((*path)->available())
            paths[count++] = *path;
        else
            printf("%s: not checked, as this CPU cannot run it\n", (*path)->name);
    for (const struct cpu_path *const *path = KERNEL_PATHS; *path; path++)
        paths[count++] = *path;
    check_division(1);
    printf("the kernels' division is exact for all 2^23 significands of a scale\n");
    for (uint64_t first = 0; first <= UINT32_MAX; first += BATCH) {
        fill_floats(values, first, 1);
        check_encode(paths, values, BATCH, RANKFIT_FLOAT32, E4M3, 1);
        check_encode(paths, values, BATCH, RANKFIT_FLOAT32, E5M2, 1);
    }
    for (size_t i = 0; i < count; i++)
        printf("%s: equals cuda_fp8.h on all 2^32 floats, in e4m3 and e5m2\n", paths[i]->name);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: %s avx512 | avx2 | portable | sm_90 | sm_80 | --all\n", argv[0]);
        return 2;
    }
    return strcmp(argv[1], "--all") == 0 ? check_all_floats() : check_sample(argv[1]);
}
