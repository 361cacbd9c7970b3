/* A batch's float32 tensors may travel as 16-bit floats. This is that conversion, for the host's
 * loop and for the CUDA kernel alike, and the table through which the core launches the kernel. */
#ifndef RANKFIT_NARROW_H
#define RANKFIT_NARROW_H

#include "half.h"
#include "rankfit.h"

struct failure;

struct narrow_args {
    uint16_t *to;
    const char *from; /* need not be aligned */
    size_t count;
    rankfit_dtype dtype;
};

ELEMENT_FUNCTION uint16_t narrow_value(float value, rankfit_dtype dtype)
{
    return dtype == RANKFIT_FLOAT16 ? float_to_float16(value) : float_to_bfloat16(value);
}

ELEMENT_FUNCTION float unaligned_float(const char *floats, size_t index)
{
    float value;

    memcpy(&value, floats + index * sizeof(value), sizeof(value));
    return value;
}

struct batch_kernels {
    const char *version;
    /* The count is not 0, and the device can reach both buffers. */
    rankfit_status (*narrow)(int device, const struct narrow_args *args, rankfit_stream stream,
                             struct failure *failure);
};

extern const struct batch_kernels rankfit_batch_cuda __attribute__((visibility("default")));

#endif
