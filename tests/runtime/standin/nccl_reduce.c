/* NCCL's arithmetic: it rounds to the tensor's type after each step, scales floats before it sums
 * them for an average, and divides an integer sum after it has wrapped. */
#include "../support/small_float.h"
#include "nccl_comm.h"

size_t element_bytes(ncclDataType_t dtype)
{
    switch (dtype) {
    case ncclUint8:
        return 1;
    case ncclFloat16:
    case ncclBfloat16:
        return 2;
    case ncclInt32:
    case ncclFloat32:
        return 4;
    case ncclInt64:
    case ncclFloat64:
        return 8;
    default:
        standin_breach("the stand-in has no type %d", (int)dtype);
    }
}

static enum small_format format_of(ncclDataType_t dtype)
{
    return dtype == ncclFloat16 ? FORMAT_FLOAT16 : FORMAT_BFLOAT16;
}

static double load_real(const void *data, size_t i, ncclDataType_t dtype)
{
    if (dtype == ncclFloat64)
        return ((const double *)data)[i];
    if (dtype == ncclFloat32)
        return ((const float *)data)[i];
    return small_float_value(((const uint16_t *)data)[i], format_of(dtype));
}

/* Returns the value as it was rounded. */
static double store_real(void *data, size_t i, ncclDataType_t dtype, double value)
{
    if (dtype == ncclFloat64)
        ((double *)data)[i] = value;
    else if (dtype == ncclFloat32)
        ((float *)data)[i] = (float)value;
    else
        ((uint16_t *)data)[i] = small_float_bits(value, format_of(dtype));
    return load_real(data, i, dtype);
}

static void reduce_reals(void *output, const char *const *parts, int ranks, size_t count,
                         ncclDataType_t dtype, ncclRedOp_t op)
{
    for (size_t i = 0; i < count; i++) {
        double scale = op == ncclAvg ? store_real(output, i, dtype, 1.0 / ranks) : 1;
        double total = store_real(output, i, dtype, load_real(parts[0], i, dtype) * scale);

        for (int rank = 1; rank < ranks; rank++) {
            double value = load_real(parts[rank], i, dtype);

            if (op == ncclAvg)
                value = store_real(output, i, dtype, value * scale);
            total = store_real(output, i, dtype,
                               op == ncclMin   ? fmin(total, value)
                               : op == ncclMax ? fmax(total, value)
                                               : total + value);
        }
    }
}

/* A rank at a time, which keeps the tests of 2 GiB quick. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_REDUCE(name, type)                                                     \
    static void name(type *output, const char *const *parts, int ranks, size_t count, \
                     ncclRedOp_t op)                                                  \
    {                                                                                 \
        for (int rank = 0; rank < ranks; rank++) {                                    \
            const type *part = (const type *)parts[rank];                             \
            bool sums = rank > 0 && (op == ncclSum || op == ncclAvg);                 \
                                                                                      \
            for (size_t i = 0; sums && i < count; i++)                                \
                output[i] = (type)((uint64_t)output[i] + (uint64_t)part[i]);          \
            for (size_t i = 0; !sums && i < count; i++)                               \
                if (rank == 0 || (op == ncclMin) == (part[i] < output[i]))            \
                    output[i] = part[i];                                              \
        }                                                                             \
        for (size_t i = 0; op == ncclAvg && i < count; i++)                           \
            output[i] = (type)(output[i] / ranks);                                    \
    }

DEFINE_REDUCE(reduce_uint8, uint8_t)
DEFINE_REDUCE(reduce_int32, int32_t)
DEFINE_REDUCE(reduce_int64, int64_t)
/* NOLINTEND(bugprone-macro-parentheses) */

void reduce_parts(char *output, const char *const *parts, int ranks, size_t count,
                  ncclDataType_t dtype, ncclRedOp_t op)
{
    if (dtype == ncclUint8)
        reduce_uint8((uint8_t *)output, parts, ranks, count, op);
    else if (dtype == ncclInt32)
        reduce_int32((int32_t *)output, parts, ranks, count, op);
    else if (dtype == ncclInt64)
        reduce_int64((int64_t *)output, parts, ranks, count, op);
    else
        reduce_reals(output, parts, ranks, count, dtype, op);
}
