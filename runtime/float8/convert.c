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
        status =
            context->processor->scale(&context->queue, &(struct scale_args){.result = amax}, 1);
    return status ? status : context->processor->encode(&context->queue, &args, 1);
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

static rankfit_status open_casts(int device, const struct rankfit_float8_tensor *tensors,
                                 size_t count, rankfit_dtype format, rankfit_stream stream,
                                 struct device_context *context)
{
    rankfit_status status = check_format(format);

    if (!status)
        status = context_open(device, stream, context);
    return status ? status : check_tensors(context, tensors, count, true);
}

rankfit_status rankfit_float8_encode_many(int device, const struct rankfit_float8_tensor *tensors,
                                          size_t count, rankfit_dtype format, rankfit_stream stream)
{
    struct device_context context;
    rankfit_status status = open_casts(device, tensors, count, format, stream, &context);

    for (size_t first = 0, taken; !status && first < count; first += taken) {
        struct encode_args args[TENSORS_PER_LAUNCH];

        taken = context_take(&context, count - first);
        for (size_t i = 0; i < taken; i++)
            args[i] = encoding_of(&tensors[first + i], format, NULL);
        status = context.processor->encode(&context.queue, args, taken);
    }
    return name_float8_error("encode", status);
}

rankfit_status rankfit_float8_decode_many(int device, const struct rankfit_float8_tensor *tensors,
                                          size_t count, rankfit_dtype format, rankfit_stream stream)
{
    struct device_context context;
    rankfit_status status = open_casts(device, tensors, count, format, stream, &context);

    for (size_t first = 0, taken; !status && first < count; first += taken) {
        struct decode_args args[TENSORS_PER_LAUNCH];

        taken = context_take(&context, count - first);
        for (size_t i = 0; i < taken; i++) {
            const struct rankfit_float8_tensor *tensor = &tensors[first + i];

            args[i] = (struct decode_args){tensor->codes, tensor->values, tensor->count,
                                           tensor->dtype, format,         tensor->scale};
        }
        status = context.processor->decode(&context.queue, args, taken);
    }
    return name_float8_error("decode", status);
}

rankfit_status rankfit_float8_encode(int device, const void *values, uint8_t *codes, size_t count,
                                     rankfit_dtype dtype, rankfit_dtype format, const float *scale,
                                     rankfit_stream stream)
{
    struct rankfit_float8_tensor tensor = {(void *)values, codes, (float *)scale, count, dtype};

    return rankfit_float8_encode_many(device, &tensor, 1, format, stream);
}

rankfit_status rankfit_float8_decode(int device, const uint8_t *codes, void *values, size_t count,
                                     rankfit_dtype dtype, rankfit_dtype format, const float *scale,
                                     rankfit_stream stream)
{
    struct rankfit_float8_tensor tensor = {values, (uint8_t *)codes, (float *)scale, count, dtype};

    return rankfit_float8_decode_many(device, &tensor, 1, format, stream);
}
