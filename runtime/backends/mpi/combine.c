#include "combine.h"

#include "half.h"

/* Elements reduced at a time: the running values stay in the first-level cache. */
enum {
    TILE = 512
};

#define AS_IS(value) (value)

/* `sum_type` is unsigned for integers, whose sums must wrap. */
#define DEFINE_COMBINE(name, stored_type, value_type, sum_type, load, store)                 \
    VECTORISED static void name(void *output, const void *const *parts, int part_count,      \
                                size_t count, rankfit_op op, int ranks)                      \
    {                                                                                        \
        typedef stored_type stored;                                                          \
        value_type tile[TILE];                                                               \
                                                                                             \
        for (size_t start = 0; start < count; start += TILE) {                               \
            size_t length = count - start < TILE ? count - start : TILE;                     \
            const stored *part = (const stored *)parts[0] + start;                           \
            stored *result = (stored *)output + start;                                       \
                                                                                             \
            for (size_t i = 0; i < length; i++)                                              \
                tile[i] = load(part[i]);                                                     \
            for (int p = 1; p < part_count; p++) {                                           \
                part = (const stored *)parts[p] + start;                                     \
                if (op == RANKFIT_MIN)                                                       \
                    for (size_t i = 0; i < length; i++)                                      \
                        tile[i] = load(part[i]) < tile[i] ? load(part[i]) : tile[i];         \
                else if (op == RANKFIT_MAX)                                                  \
                    for (size_t i = 0; i < length; i++)                                      \
                        tile[i] = load(part[i]) > tile[i] ? load(part[i]) : tile[i];         \
                else                                                                         \
                    for (size_t i = 0; i < length; i++)                                      \
                        tile[i] = (value_type)((sum_type)tile[i] + (sum_type)load(part[i])); \
            }                                                                                \
            if (op == RANKFIT_AVERAGE)                                                       \
                for (size_t i = 0; i < length; i++)                                          \
                    tile[i] = (value_type)(tile[i] / ranks);                                 \
            for (size_t i = 0; i < length; i++)                                              \
                result[i] = store(tile[i]);                                                  \
        }                                                                                    \
    }

/* NOLINTBEGIN(bugprone-narrowing-conversions): `ranks` is exact as a float */
DEFINE_COMBINE(combine_float64, double, double, double, AS_IS, AS_IS)
DEFINE_COMBINE(combine_float32, float, float, float, AS_IS, AS_IS)
DEFINE_COMBINE(combine_float16, uint16_t, float, float, float16_to_float, float_to_float16)
DEFINE_COMBINE(combine_bfloat16, uint16_t, float, float, bfloat16_to_float, float_to_bfloat16)
DEFINE_COMBINE(combine_int64, int64_t, int64_t, uint64_t, AS_IS, AS_IS)
DEFINE_COMBINE(combine_int32, int32_t, int32_t, uint32_t, AS_IS, AS_IS)
DEFINE_COMBINE(combine_uint8, uint8_t, uint8_t, uint8_t, AS_IS, AS_IS)
/* NOLINTEND(bugprone-narrowing-conversions) */

void combine(void *output, const void *const *parts, int part_count, size_t count,
             rankfit_dtype dtype, rankfit_op op, int ranks)
{
    static void (*const BY_DTYPE[])(void *, const void *const *, int, size_t, rankfit_op, int) = {
        [RANKFIT_FLOAT64] = combine_float64, [RANKFIT_FLOAT32] = combine_float32,
        [RANKFIT_FLOAT16] = combine_float16, [RANKFIT_BFLOAT16] = combine_bfloat16,
        [RANKFIT_INT64] = combine_int64,     [RANKFIT_INT32] = combine_int32,
        [RANKFIT_UINT8] = combine_uint8,
    };

    BY_DTYPE[dtype](output, parts, part_count, count, op, ranks);
}
