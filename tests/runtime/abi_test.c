/* What programs have compiled in. These numbers hold for as long as the soname does. */
#include "support/rank.h"

#define FIXED(expression, value) _Static_assert((expression) == (value), #expression " has changed")
#define AT(type, member, offset) FIXED(offsetof(struct type, member), offset)

FIXED(RANKFIT_OK, 0);
FIXED(RANKFIT_END_OF_DATA, 1);
FIXED(RANKFIT_ERROR_ARGUMENT, -1);
FIXED(RANKFIT_ERROR_SETUP, -2);
FIXED(RANKFIT_ERROR_MEMORY, -3);
FIXED(RANKFIT_ERROR_NOT_MEMBER, -4);
FIXED(RANKFIT_ERROR_TIMEOUT, -5);
FIXED(RANKFIT_ERROR_MISMATCH, -6);
FIXED(RANKFIT_ERROR_BACKEND, -7);
FIXED(RANKFIT_ERROR_GROUP_FAILED, -8);
FIXED(RANKFIT_SUM, 0);
FIXED(RANKFIT_AVERAGE, 1);
FIXED(RANKFIT_MIN, 2);
FIXED(RANKFIT_MAX, 3);
FIXED(RANKFIT_AXIS_TENSOR, 0);
FIXED(RANKFIT_AXIS_DATA, 1);
FIXED(RANKFIT_AXIS_PIPELINE, 2);
FIXED(RANKFIT_CHECK_CALLS, 1);
FIXED(RANKFIT_NO_SHORTCUTS, 2);

AT(rankfit_mesh, tensor, 0);
AT(rankfit_mesh, data, 4);
AT(rankfit_mesh, pipeline, 8);
FIXED(sizeof(struct rankfit_mesh), 12);

#ifdef __LP64__
AT(rankfit_options, size, 0);
AT(rankfit_options, backend, 8);
AT(rankfit_options, timeout_seconds, 16);
AT(rankfit_options, device, 24);
AT(rankfit_options, flags, 28);
AT(rankfit_stats, size, 0);
AT(rankfit_stats, transfers, 8);
AT(rankfit_stats, bytes, 16);
AT(rankfit_stats, scratch_bytes, 24);
AT(rankfit_stats, wait_seconds, 32);
AT(rankfit_tensor, key, 0);
AT(rankfit_tensor, data, 8);
AT(rankfit_tensor, shape, 16);
AT(rankfit_tensor, dimensions, 24);
AT(rankfit_tensor, dtype, 28);
AT(rankfit_tensor, tag, 32);
FIXED(sizeof(struct rankfit_tensor), 40);
#endif

int main(void)
{
    static const struct {
        rankfit_dtype dtype;
        size_t size;
    } IN_ORDER[] = {
        {RANKFIT_FLOAT64, 8},   {RANKFIT_FLOAT32, 4},     {RANKFIT_FLOAT16, 2},
        {RANKFIT_BFLOAT16, 2},  {RANKFIT_INT64, 8},       {RANKFIT_INT32, 4},
        {RANKFIT_UINT8, 1},     {RANKFIT_BOOL, 1},        {RANKFIT_INT8, 1},
        {RANKFIT_INT16, 2},     {RANKFIT_UINT16, 2},      {RANKFIT_UINT32, 4},
        {RANKFIT_UINT64, 8},    {RANKFIT_FLOAT8_E4M3, 1}, {RANKFIT_FLOAT8_E5M2, 1},
        {RANKFIT_COMPLEX64, 8}, {RANKFIT_COMPLEX128, 16},
    };

    for (size_t i = 0; i < COUNT_OF(IN_ORDER); i++) {
        EQUAL(IN_ORDER[i].dtype, i);
        EQUAL(rankfit_dtype_size(IN_ORDER[i].dtype), IN_ORDER[i].size);
    }
    EQUAL(rankfit_dtype_size(-1), 0);
    return 0;
}
