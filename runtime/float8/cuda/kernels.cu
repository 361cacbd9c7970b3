/* The kernels are written in what C and CUDA share, so that tests can also run them on the CPU.
 *
 * A block finds its tensor, and takes every nth tile of it. Neighbouring threads take neighbouring
 * vectors, so that each load and store of a warp covers whole cache lines. What does not fill a
 * vector, and all of a tensor that is not aligned, goes one element at a time. */
#include "kernels.h"
#include "pairs.h"

#ifdef __CUDACC__
#define UNROLLED _Pragma("unroll")
#define NOT_UNROLLED _Pragma("unroll 1")
#else
#define UNROLLED
#define NOT_UNROLLED
#endif

enum {
    VECTOR_WORDS = VECTOR_BYTES / 4
};

/* Their alignment lets the compiler move each with one instruction. */
struct __attribute__((aligned(VECTOR_BYTES), may_alias)) vector {
    uint32_t words[VECTOR_WORDS];
};
struct __attribute__((aligned(8), may_alias)) eight_codes {
    uint32_t words[2];
};
struct __attribute__((aligned(4), may_alias)) four_codes {
    uint32_t word;
};

/* A block's place among the blocks of its tensor. */
struct share {
    unsigned tensor;
    size_t block;
    size_t blocks;
};

INLINED struct share find_share(const struct tensor_list *list)
{
    unsigned low = 0, high = list->count - 1, first;

    while (low < high) {
        unsigned middle = (low + high) / 2;

        if (blockIdx.x < list->block_ends[middle])
            high = middle;
        else
            low = middle + 1;
    }
    first = low ? list->block_ends[low - 1] : 0;
    struct share share = {low, blockIdx.x - first, list->block_ends[low] - first};
    return share;
}

INLINED unsigned vector_elements(rankfit_dtype dtype)
{
    return VECTOR_BYTES / value_bytes(dtype);
}

INLINED size_t whole_vectors(const void *values, const uint8_t *codes, size_t count,
                             rankfit_dtype dtype)
{
    bool aligned =
        (uintptr_t)values % VECTOR_BYTES == 0 && (uintptr_t)codes % vector_elements(dtype) == 0;

    return aligned ? count / vector_elements(dtype) : 0;
}

/* Whether a thread's nth vector of a tile exists, if `left` vectors remain from its first. */
INLINED bool has_vector(size_t left, unsigned nth)
{
    return (left < TILE_VECTORS ? (unsigned)left : TILE_VECTORS) > nth * BLOCK_THREADS;
}

/* A vector of float32 has four codes, which are in the first word. */
INLINED struct eight_codes load_codes(const uint8_t *codes, size_t vector, rankfit_dtype dtype)
{
    struct eight_codes loaded = {{0}};

    if (dtype != RANKFIT_FLOAT32)
        return ((const struct eight_codes *)codes)[vector];
    loaded.words[0] = ((const struct four_codes *)codes)[vector].word;
    return loaded;
}

INLINED void store_codes(uint8_t *codes, size_t vector, rankfit_dtype dtype,
                         struct eight_codes encoded)
{
    if (dtype == RANKFIT_FLOAT32)
        ((struct four_codes *)codes)[vector].word = encoded.words[0];
    else
        ((struct eight_codes *)codes)[vector] = encoded;
}

INLINED float2 scaled_pair(struct vector values, size_t pair, rankfit_dtype dtype, float scale)
{
    float2 wide;

    if (dtype == RANKFIT_FLOAT32) {
        wide.x = float_of_bits(values.words[2 * pair]);
        wide.y = float_of_bits(values.words[2 * pair + 1]);
    } else {
        wide = widen_pair(values.words[pair], dtype);
    }
    wide.x *= scale;
    wide.y *= scale;
    return wide;
}

INLINED struct eight_codes encode_vector(struct vector values, rankfit_dtype dtype,
                                         rankfit_dtype format, float scale)
{
    struct eight_codes encoded = {{0}};

    UNROLLED
    for (size_t pair = 0; pair < vector_elements(dtype) / 2; pair += 2)
        encoded.words[pair / 2] =
            __byte_perm(encode_pair(scaled_pair(values, pair, dtype, scale), format),
                        encode_pair(scaled_pair(values, pair + 1, dtype, scale), format), 0x5410);
    return encoded;
}

INLINED struct vector decode_vector(struct eight_codes encoded, rankfit_dtype dtype,
                                    rankfit_dtype format, float scale, float reciprocal)
{
    struct vector values;

    UNROLLED
    for (size_t pair = 0; pair < vector_elements(dtype) / 2; pair++) {
        float2 wide = decode_pair(encoded.words[pair / 2], pair % 2, format);

        wide.x = divide(wide.x, scale, reciprocal, format);
        wide.y = divide(wide.y, scale, reciprocal, format);
        if (dtype == RANKFIT_FLOAT32) {
            values.words[2 * pair] = bits_of_float(wide.x);
            values.words[2 * pair + 1] = bits_of_float(wide.y);
        } else {
            values.words[pair] = narrow_pair(wide, dtype);
        }
    }
    return values;
}

/* Magnitudes are compared as they are stored, the 16-bit ones two at a time. */
INLINED uint32_t larger_magnitudes(uint32_t largest, struct vector values, rankfit_dtype dtype)
{
    UNROLLED
    for (unsigned i = 0; i < VECTOR_WORDS; i++) {
        uint32_t magnitude = values.words[i] & FLOAT_MAGNITUDE_BITS;

        if (dtype == RANKFIT_FLOAT32)
            largest = magnitude > largest ? magnitude : largest;
        else
            largest = __vmaxu2(largest, values.words[i] & 0x7fff7fffU);
    }
    return largest;
}

INLINED amax_bits amax_of(uint32_t magnitudes, rankfit_dtype dtype)
{
    uint16_t half = (uint16_t)larger_bits((uint16_t)(magnitudes >> 16), (uint16_t)magnitudes);

    return dtype == RANKFIT_FLOAT32 ? (amax_bits)magnitudes
                                    : magnitude_of(load_value(&half, 0, dtype));
}

/* All threads of the block call it, and one of them goes to memory. */
INLINED void raise_amax(amax_bits *target, amax_bits amax)
{
    __shared__ amax_bits of_warps[BLOCK_THREADS / WARP_THREADS];

    for (int distance = WARP_THREADS / 2; distance > 0; distance /= 2)
        amax = larger_bits(amax, __shfl_down_sync(0xffffffffU, amax, distance));
    if (threadIdx.x % WARP_THREADS == 0)
        of_warps[threadIdx.x / WARP_THREADS] = amax;
    __syncthreads();
    if (threadIdx.x != 0)
        return;
    for (int warp = 1; warp < BLOCK_THREADS / WARP_THREADS; warp++)
        amax = larger_bits(amax, of_warps[warp]);
    atomicMax(target, amax);
}

INLINED void encode_share(const struct tensor_list *list, rankfit_dtype dtype, bool encodes,
                          rankfit_dtype format)
{
    struct share share = find_share(list);
    struct encode_args args = list->passes[share.tensor].encode;
    size_t vectors = whole_vectors(args.values, args.codes, args.count, dtype);
    float scale = encodes ? *args.scale : 0;
    uint32_t magnitudes = 0;
    amax_bits amax;

    /* No thread of this launch writes what decides it, so all of a block leave or none. */
    if (is_skipped(&args))
        return;
    NOT_UNROLLED
    for (size_t first = share.block * TILE_VECTORS + threadIdx.x; first < vectors;
         first += share.blocks * TILE_VECTORS) {
        struct vector loaded[THREAD_VECTORS];

        UNROLLED
        for (size_t i = 0; i < THREAD_VECTORS; i++)
            if (has_vector(vectors - first, i))
                loaded[i] = ((const struct vector *)args.values)[first + i * BLOCK_THREADS];
        UNROLLED
        for (size_t i = 0; i < THREAD_VECTORS && has_vector(vectors - first, i); i++) {
            magnitudes = larger_magnitudes(magnitudes, loaded[i], dtype);
            if (encodes)
                store_codes(args.codes, first + i * BLOCK_THREADS, dtype,
                            encode_vector(loaded[i], dtype, format, scale));
        }
    }
    amax = amax_of(magnitudes, dtype);
    NOT_UNROLLED
    for (size_t i = vectors * vector_elements(dtype) + share.block * BLOCK_THREADS + threadIdx.x;
         i < args.count; i += share.blocks * BLOCK_THREADS) {
        float value = load_value(args.values, i, dtype);
        float2 pair = {value * scale, 0};

        amax = larger_bits(amax, magnitude_of(value));
        if (encodes)
            args.codes[i] = (uint8_t)encode_pair(pair, format);
    }
    if (args.amax)
        raise_amax(args.amax, amax);
}

INLINED void decode_share(const struct tensor_list *list, rankfit_dtype dtype, rankfit_dtype format)
{
    struct share share = find_share(list);
    struct decode_args args = list->passes[share.tensor].decode;
    float scale = *args.scale;
    float reciprocal = 1 / scale;
    size_t vectors =
        is_ordinary_scale(scale) ? whole_vectors(args.values, args.codes, args.count, dtype) : 0;

    NOT_UNROLLED
    for (size_t first = share.block * TILE_VECTORS + threadIdx.x; first < vectors;
         first += share.blocks * TILE_VECTORS) {
        struct eight_codes loaded[THREAD_VECTORS];

        UNROLLED
        for (size_t i = 0; i < THREAD_VECTORS; i++)
            if (has_vector(vectors - first, i))
                loaded[i] = load_codes(args.codes, first + i * BLOCK_THREADS, dtype);
        UNROLLED
        for (size_t i = 0; i < THREAD_VECTORS && has_vector(vectors - first, i); i++)
            ((struct vector *)args.values)[first + i * BLOCK_THREADS] =
                decode_vector(loaded[i], dtype, format, scale, reciprocal);
    }
    NOT_UNROLLED
    for (size_t i = vectors * vector_elements(dtype) + share.block * BLOCK_THREADS + threadIdx.x;
         i < args.count; i += share.blocks * BLOCK_THREADS)
        store_value(args.values, i, dtype, float8_decode(args.codes[i], format) / scale);
}

#define DEFINE_CASTS(name, dtype, format)                     \
    KERNEL void float8_encode_##name(struct tensor_list list) \
    {                                                         \
        encode_share(&list, dtype, true, format);             \
    }                                                         \
    KERNEL void float8_decode_##name(struct tensor_list list) \
    {                                                         \
        decode_share(&list, dtype, format);                   \
    }

#define DEFINE_KERNELS(type, dtype)                             \
    KERNEL void float8_measure_##type(struct tensor_list list)  \
    {                                                           \
        encode_share(&list, dtype, false, RANKFIT_FLOAT8_E4M3); \
    }                                                           \
    DEFINE_CASTS(type##_e4m3, dtype, RANKFIT_FLOAT8_E4M3)       \
    DEFINE_CASTS(type##_e5m2, dtype, RANKFIT_FLOAT8_E5M2)

FOR_EACH_VALUE_TYPE(DEFINE_KERNELS)

KERNEL void float8_scale_kernel(struct scale_list list)
{
    write_scale(&list.scales[blockIdx.x]);
}

KERNEL void float8_sync_kernel(struct sync_args args)
{
    run_sync_action(args.action, args.trackers[blockIdx.x], args.offers, blockIdx.x);
}

KERNEL void batch_narrow_kernel(struct narrow_args args)
{
    bool aligned = (uintptr_t)args.from % sizeof(float) == 0;

    for (size_t i = (size_t)blockIdx.x * BLOCK_THREADS + threadIdx.x; i < args.count;
         i += (size_t)gridDim.x * BLOCK_THREADS)
        args.to[i] = narrow_value(
            aligned ? ((const float *)args.from)[i] : unaligned_float(args.from, i), args.dtype);
}
