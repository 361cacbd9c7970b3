#include "kernel_paths.h"

#include <stdio.h>

#include "../support/rank.h"
#include "kernels.h"
#include "standin.h"
#include "standin/intrinsics.h"
/* It needs the intrinsics. */
#include "pairs.h"

void standin_breach(const char *format, ...)
{
    FAIL("%s", format);
}

/* Two blocks, so that each takes several turns of a long tensor. */
static void run(const char *verb, rankfit_dtype dtype, const char *format, union pass pass)
{
    const char *bits = dtype == RANKFIT_FLOAT32 ? "32" : "16";
    struct tensor_list list = {1, {2}, {pass}};
    char name[64];

    snprintf(name, sizeof(name), "float8_%s_%sfloat%s%s", verb,
             dtype == RANKFIT_BFLOAT16 ? "b" : "", bits, format);
    run_grid(find_kernel(name), &list, 2, BLOCK_THREADS);
}

static const char *suffix_of(rankfit_dtype format)
{
    return format == RANKFIT_FLOAT8_E4M3 ? "_e4m3" : "_e5m2";
}

static amax_bits encode(const struct encode_args *args, bool converts)
{
    union pass pass = {.encode = *args};
    amax_bits amax = 0;

    has_float8_conversions = converts;
    pass.encode.amax = &amax;
    run(args->codes ? "encode" : "measure", args->dtype, args->codes ? suffix_of(args->format) : "",
        pass);
    return amax;
}

static void decode(const struct decode_args *args, bool converts)
{
    has_float8_conversions = converts;
    run("decode", args->dtype, suffix_of(args->format), (union pass){.decode = *args});
}

static amax_bits encode_sm_90(const struct encode_args *args)
{
    return encode(args, true);
}

static amax_bits encode_sm_80(const struct encode_args *args)
{
    return encode(args, false);
}

static void decode_sm_90(const struct decode_args *args)
{
    decode(args, true);
}

static void decode_sm_80(const struct decode_args *args)
{
    decode(args, false);
}

static const struct cpu_path SM_90 = {"sm_90", NULL, encode_sm_90, decode_sm_90};
static const struct cpu_path SM_80 = {"sm_80", NULL, encode_sm_80, decode_sm_80};
const struct cpu_path *const KERNEL_PATHS[] = {&SM_90, &SM_80, NULL};

void check_division(uint32_t stride)
{
    for (uint32_t bits = bits_of_float(2) - 1; bits >= bits_of_float(1); bits -= stride) {
        float scale = float_of_bits(bits);

        for (int significand = 8; significand < 16; significand++) {
            float value = (float)significand;

            if (divide(value, scale, 1 / scale, RANKFIT_FLOAT8_E5M2) != value / scale)
                FAIL("%a / %a is not rounded as a division is", value, scale);
        }
    }
}
