/* These are the public casts that take their scale from the caller, and so keep no state. */
#include "context.h"

static rankfit_status find_amax(const struct device_context *context, const void *values,
                                size_t count, rankfit_dtype dtype, float *amax)
{
    const struct buffer buffers[] = {
        {"values", values, count, value_bytes(dtype)},
        {"amax", amax, 1, sizeof(*amax)},
    };
    struct encode_args args = {
        .values = values, .count = count, .dtype = dtype, .amax = (amax_bits *)amax};
    rankfit_status status = check_value_type(dtype);

    if (!status)
        status = check_buffers(context, buffers, 2);
    if (!status)
        status = context->processor->scale(&context->queue, &(struct scale_args){.result = amax});
    return status ? status : context_encode(context, &args);
}

rankfit_status rankfit_float8_amax(int device, const void *values, size_t count,
                                   rankfit_dtype dtype, float *amax, rankfit_stream stream)
{
    struct device_context context;
    rankfit_status status = context_open(device, stream, &context);

    if (!status)
        status = find_amax(&context, values, count, dtype, amax);
    return name_float8_error("amax", status);
}

rankfit_status rankfit_float8_encode(int device, const void *values, uint8_t *codes, size_t count,
                                     rankfit_dtype dtype, rankfit_dtype format, const float *scale,
                                     rankfit_stream stream)
{
    struct encode_args args = {values, count, dtype, format, codes, scale, NULL, NULL};
    struct device_context context;
    rankfit_status status = check_format(format);

    if (!status)
        status = context_open(device, stream, &context);
    if (!status)
        status = check_cast(&context, values, count, dtype, codes, count, scale);
    if (!status)
        status = context_encode(&context, &args);
    return name_float8_error("encode", status);
}

rankfit_status rankfit_float8_decode(int device, const uint8_t *codes, void *values, size_t count,
                                     rankfit_dtype dtype, rankfit_dtype format, const float *scale,
                                     rankfit_stream stream)
{
    struct decode_args args = {codes, values, count, dtype, format, scale};
    struct device_context context;
    rankfit_status status = check_format(format);

    if (!status)
        status = context_open(device, stream, &context);
    if (!status)
        status = check_cast(&context, values, count, dtype, codes, count, scale);
    if (!status)
        status = context_decode(&context, &args);
    return name_float8_error("decode", status);
}
