#include "dtype.h"

static const struct {
    const char *name;
    size_t size;
} DTYPES[] = {
    [RANKFIT_FLOAT64] = {"float64", 8},
    [RANKFIT_FLOAT32] = {"float32", 4},
    [RANKFIT_FLOAT16] = {"float16", 2},
    [RANKFIT_BFLOAT16] = {"bfloat16", 2},
    [RANKFIT_INT64] = {"int64", 8},
    [RANKFIT_INT32] = {"int32", 4},
    [RANKFIT_UINT8] = {"uint8", 1},
    [RANKFIT_BOOL] = {"bool", 1},
    [RANKFIT_INT8] = {"int8", 1},
    [RANKFIT_INT16] = {"int16", 2},
    [RANKFIT_UINT16] = {"uint16", 2},
    [RANKFIT_UINT32] = {"uint32", 4},
    [RANKFIT_UINT64] = {"uint64", 8},
    [RANKFIT_FLOAT8_E4M3] = {"float8_e4m3", 1},
    [RANKFIT_FLOAT8_E5M2] = {"float8_e5m2", 1},
    [RANKFIT_COMPLEX64] = {"complex64", 8},
    [RANKFIT_COMPLEX128] = {"complex128", 16},
};

static bool known(rankfit_dtype dtype)
{
    return (unsigned)dtype < sizeof(DTYPES) / sizeof(DTYPES[0]);
}

size_t dtype_size(rankfit_dtype dtype)
{
    return known(dtype) ? DTYPES[dtype].size : 0;
}

const char *dtype_name(rankfit_dtype dtype)
{
    return known(dtype) ? DTYPES[dtype].name : "unknown";
}

const char *op_name(rankfit_op op)
{
    static const char *const NAMES[] = {"sum", "average", "min", "max"};

    return (unsigned)op <= RANKFIT_MAX ? NAMES[op] : "unknown";
}
