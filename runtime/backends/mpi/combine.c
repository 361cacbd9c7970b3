#include "combine.h"

#include "half.h"

/* Elements reduced at a time: the running values stay in the first-level cache. */
enum {
    TILE = 512
};

#define AS_IS(value) (value)
/* Inlined with a constant `op`, each loop is one vectorised operation. */
#define SPECIALISED static inline __attribute__((always_inline))
/* The output may be one of the parts, which is safe element by element. */
#ifdef __clang__
#define EACH(count) for (size_t i = 0; i < (count); i++)
#else
#define EACH(count) _Pragma("GCC ivdep") for (size_t i = 0; i < (count); i++)
#endif

/* `ranks` is exact as a float, and a type cannot stand in parentheses. */
/* NOLINTBEGIN(bugprone-narrowing-conversions, bugprone-macro-parentheses) */

/* `sum` is unsigned for integers, whose sums must wrap. */
#define DEFINE_COMBINE(name, stored, value, sum, load, store)                                     \
    SPECIALISED value name##_step(rankfit_op op, value a, value b)                                \
    {                                                                                             \
        if (op == RANKFIT_MIN)                                                                    \
            return b < a ? b : a;                                                                 \
        if (op == RANKFIT_MAX)                                                                    \
            return b > a ? b : a;                                                                 \
        return (value)((sum)a + (sum)b);                                                          \
    }                                                                                             \
                                                                                                  \
    SPECIALISED stored name##_end(rankfit_op op, value total, int ranks)                          \
    {                                                                                             \
        return store(op == RANKFIT_AVERAGE ? (value)(total / ranks) : total);                     \
    }                                                                                             \
                                                                                                  \
    SPECIALISED void name##_with(rankfit_op op, void *output, const void *const *parts,           \
                                 int part_count, size_t count, int ranks)                         \
    {                                                                                             \
        const stored *first = parts[0];                                                           \
        const stored *last = parts[part_count - 1];                                               \
        stored *result = output;                                                                  \
        value tile[TILE];                                                                         \
                                                                                                  \
        if (part_count == 1)                                                                      \
            EACH(count)                                                                           \
        result[i] = name##_end(op, load(first[i]), ranks);                                        \
        if (part_count == 2)                                                                      \
            EACH(count)                                                                           \
        result[i] = name##_end(op, name##_step(op, load(first[i]), load(last[i])), ranks);        \
        for (size_t at = 0; part_count > 2 && at < count; at += TILE) {                           \
            size_t length = count - at < TILE ? count - at : TILE;                                \
                                                                                                  \
            EACH(length)                                                                          \
            tile[i] = load(first[at + i]);                                                        \
            for (int p = 1; p < part_count - 1; p++)                                              \
                EACH(length)                                                                      \
            tile[i] = name##_step(op, tile[i], load(((const stored *)parts[p])[at + i]));         \
            EACH(length)                                                                          \
            result[at + i] = name##_end(op, name##_step(op, tile[i], load(last[at + i])), ranks); \
        }                                                                                         \
    }                                                                                             \
                                                                                                  \
    VECTORISED static void name(void *output, const void *const *parts, int part_count,           \
                                size_t count, rankfit_op op, int ranks)                           \
    {                                                                                             \
        if (op == RANKFIT_SUM)                                                                    \
            name##_with(RANKFIT_SUM, output, parts, part_count, count, ranks);                    \
        else if (op == RANKFIT_AVERAGE)                                                           \
            name##_with(RANKFIT_AVERAGE, output, parts, part_count, count, ranks);                \
        else if (op == RANKFIT_MIN)                                                               \
            name##_with(RANKFIT_MIN, output, parts, part_count, count, ranks);                    \
        else                                                                                      \
            name##_with(RANKFIT_MAX, output, parts, part_count, count, ranks);                    \
    }

DEFINE_COMBINE(combine_float64, double, double, double, AS_IS, AS_IS)
DEFINE_COMBINE(combine_float32, float, float, float, AS_IS, AS_IS)
DEFINE_COMBINE(combine_float16, uint16_t, float, float, float16_to_float, float_to_float16)
DEFINE_COMBINE(combine_bfloat16, uint16_t, float, float, bfloat16_to_float, float_to_bfloat16)
DEFINE_COMBINE(combine_int64, int64_t, int64_t, uint64_t, AS_IS, AS_IS)
DEFINE_COMBINE(combine_int32, int32_t, int32_t, uint32_t, AS_IS, AS_IS)
DEFINE_COMBINE(combine_uint8, uint8_t, uint8_t, uint8_t, AS_IS, AS_IS)
/* NOLINTEND(bugprone-narrowing-conversions, bugprone-macro-parentheses) */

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
