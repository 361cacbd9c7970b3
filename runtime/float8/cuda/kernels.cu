/* The kernels are written in what C and CUDA share, so that tests can also run them on the CPU. */
#include "kernels.h"

#define INLINED static __device__ __forceinline__

/* Their alignment lets the compiler move each with one instruction. */
struct __attribute__((aligned(16), may_alias)) wide_quad {
    float values[QUAD];
};
struct __attribute__((aligned(8), may_alias)) narrow_quad {
    uint16_t values[QUAD];
};
struct __attribute__((aligned(4), may_alias)) code_quad {
    uint8_t codes[QUAD];
};

INLINED size_t thread_number(void)
{
    return (size_t)blockIdx.x * blockDim.x + threadIdx.x;
}

INLINED size_t thread_count(void)
{
    return (size_t)gridDim.x * blockDim.x;
}

/* None if either buffer is off a quad's alignment. What they leave goes one element at a time. */
INLINED size_t whole_quads(const void *values, const uint8_t *codes, size_t count,
                           rankfit_dtype dtype)
{
    bool aligned =
        (uintptr_t)values % (QUAD * value_bytes(dtype)) == 0 && (uintptr_t)codes % QUAD == 0;

    return aligned ? count / QUAD : 0;
}

INLINED struct wide_quad load_quad(const void *values, size_t quad, rankfit_dtype dtype)
{
    struct narrow_quad narrow;
    struct wide_quad wide;

    if (dtype == RANKFIT_FLOAT32)
        return ((const struct wide_quad *)values)[quad];
    narrow = ((const struct narrow_quad *)values)[quad];
    for (int i = 0; i < QUAD; i++)
        wide.values[i] = load_value(narrow.values, i, dtype);
    return wide;
}

INLINED void store_quad(void *values, size_t quad, rankfit_dtype dtype, struct wide_quad wide)
{
    struct narrow_quad narrow;

    if (dtype == RANKFIT_FLOAT32) {
        ((struct wide_quad *)values)[quad] = wide;
        return;
    }
    for (int i = 0; i < QUAD; i++)
        store_value(narrow.values, i, dtype, wide.values[i]);
    ((struct narrow_quad *)values)[quad] = narrow;
}

/* Returns the amax of this thread's share. */
INLINED amax_bits encode_share(struct encode_args args)
{
    size_t quads = whole_quads(args.values, args.codes, args.count, args.dtype);
    struct float8_limits limits = limits_of(args.format);
    float scale = args.codes ? *args.scale : 0;
    amax_bits amax = 0;

    for (size_t quad = thread_number(); quad < quads; quad += thread_count()) {
        struct wide_quad wide = load_quad(args.values, quad, args.dtype);
        struct code_quad encoded;

        for (int i = 0; i < QUAD; i++) {
            amax = larger_bits(amax, magnitude_of(wide.values[i]));
            encoded.codes[i] = float8_encode(wide.values[i] * scale, limits);
        }
        if (args.codes)
            ((struct code_quad *)args.codes)[quad] = encoded;
    }
    for (size_t i = quads * QUAD + thread_number(); i < args.count; i += thread_count()) {
        float value = load_value(args.values, i, args.dtype);

        amax = larger_bits(amax, magnitude_of(value));
        if (args.codes)
            args.codes[i] = float8_encode(value * scale, limits);
    }
    return amax;
}

KERNEL void float8_encode_kernel(struct encode_args args)
{
    amax_bits amax;

    /* No thread of this launch writes what decides it, so all leave or none. */
    if (is_skipped(&args))
        return;
    amax = encode_share(args);
    for (int distance = WARP_THREADS / 2; distance > 0; distance /= 2)
        amax = larger_bits(amax, __shfl_down_sync(0xffffffffU, amax, distance));
    if (args.amax && threadIdx.x % WARP_THREADS == 0)
        atomicMax(args.amax, amax);
}

KERNEL void float8_decode_kernel(struct decode_args args)
{
    size_t quads = whole_quads(args.values, args.codes, args.count, args.dtype);
    float scale = *args.scale;

    for (size_t quad = thread_number(); quad < quads; quad += thread_count()) {
        struct code_quad encoded = ((const struct code_quad *)args.codes)[quad];
        struct wide_quad wide;

        for (int i = 0; i < QUAD; i++)
            wide.values[i] = float8_decode(encoded.codes[i], args.format) / scale;
        store_quad(args.values, quad, args.dtype, wide);
    }
    for (size_t i = quads * QUAD + thread_number(); i < args.count; i += thread_count())
        store_value(args.values, i, args.dtype, float8_decode(args.codes[i], args.format) / scale);
}

KERNEL void float8_scale_kernel(struct scale_args args)
{
    write_scale(&args);
}

KERNEL void float8_sync_kernel(struct sync_args args)
{
    run_sync_action(args.action, args.trackers[blockIdx.x], args.offers, blockIdx.x);
}
