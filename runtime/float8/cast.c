/* These calls cast or measure tensors under their scalings. One tensor is a list of one. */
#include "scaling.h"

static struct encode_args measuring_of(const struct rankfit_float8_tensor *tensor, amax_bits *amax)
{
    return (struct encode_args){
        .values = tensor->values, .count = tensor->count, .dtype = tensor->dtype, .amax = amax};
}

rankfit_status scalings_measure(rankfit_float8_scaling *const *scalings,
                                const struct device_context *context,
                                const struct rankfit_float8_tensor *tensors, size_t count)
{
    struct encode_args args[TENSORS_PER_LAUNCH];

    for (size_t i = 0; i < count; i++) {
        struct scale_source *source = &scalings[i]->tracker->source;

        args[i] = measuring_of(&tensors[i], &source->measured);
        /* Only the tracker knows if the history is empty: every amax so far may have been NaN. */
        if (!scalings[i]->copy->dynamic)
            args[i].unless = &source->basis;
        else if (scalings[i]->has_basis)
            args[i].count = 0;
    }
    return context->processor->encode(&context->queue, args, count);
}

rankfit_status scalings_encode(rankfit_float8_scaling *const *scalings,
                               const struct device_context *context,
                               const struct rankfit_float8_tensor *tensors, size_t count)
{
    struct scale_args scales[TENSORS_PER_LAUNCH];
    struct encode_args args[TENSORS_PER_LAUNCH];
    rankfit_status status;

    for (size_t i = 0; i < count; i++) {
        struct tracker *tracker = scalings[i]->tracker;
        const struct tracker *constants = scalings[i]->copy;

        scales[i] = (struct scale_args){tracker, tensors[i].dtype, tensors[i].scale};
        args[i] = encoding_of(&tensors[i], constants->format,
                              constants->dynamic ? NULL : &tracker->pending);
    }
    status = context->processor->scale(&context->queue, scales, count);
    return status ? status : context->processor->encode(&context->queue, args, count);
}

static rankfit_status cast(rankfit_float8_scaling *const *scalings,
                           const struct rankfit_float8_tensor *tensors, size_t count,
                           rankfit_stream stream)
{
    struct device_context context;
    rankfit_status status = scalings_open(scalings, count, stream, &context);

    if (!status)
        status = check_tensors(&context, tensors, count, true);
    for (size_t first = 0, taken; !status && first < count; first += taken) {
        taken = context_take(&context, count - first);
        status = scalings_measure(scalings + first, &context, tensors + first, taken);
        if (!status)
            status = scalings_encode(scalings + first, &context, tensors + first, taken);
    }
    return status;
}

static rankfit_status observe(rankfit_float8_scaling *const *scalings,
                              const struct rankfit_float8_tensor *tensors, size_t count,
                              rankfit_stream stream)
{
    struct device_context context;
    rankfit_status status = scalings_open(scalings, count, stream, &context);

    if (!status)
        status = check_tensors(&context, tensors, count, false);
    for (size_t first = 0, taken; !status && first < count; first += taken) {
        struct encode_args args[TENSORS_PER_LAUNCH];

        taken = context_take(&context, count - first);
        for (size_t i = 0; i < taken; i++) {
            scalings[first + i]->announced = true;
            args[i] = measuring_of(&tensors[first + i], &scalings[first + i]->tracker->pending);
        }
        status = context.processor->encode(&context.queue, args, taken);
    }
    return status;
}

rankfit_status rankfit_float8_cast_many(rankfit_float8_scaling *const *scalings,
                                        const struct rankfit_float8_tensor *tensors, size_t count,
                                        rankfit_stream stream)
{
    return count ? name_float8_error("cast", cast(scalings, tensors, count, stream)) : RANKFIT_OK;
}

rankfit_status rankfit_float8_observe_many(rankfit_float8_scaling *const *scalings,
                                           const struct rankfit_float8_tensor *tensors,
                                           size_t count, rankfit_stream stream)
{
    return count ? name_float8_error("observe", observe(scalings, tensors, count, stream))
                 : RANKFIT_OK;
}

rankfit_status rankfit_float8_cast(rankfit_float8_scaling *scaling, const void *values,
                                   uint8_t *codes, size_t count, rankfit_dtype dtype, float *scale,
                                   rankfit_stream stream)
{
    struct rankfit_float8_tensor tensor = {(void *)values, codes, scale, count, dtype};

    return rankfit_float8_cast_many(&scaling, &tensor, 1, stream);
}

rankfit_status rankfit_float8_observe(rankfit_float8_scaling *scaling, const void *values,
                                      size_t count, rankfit_dtype dtype, rankfit_stream stream)
{
    struct rankfit_float8_tensor tensor = {(void *)values, NULL, NULL, count, dtype};

    return rankfit_float8_observe_many(&scaling, &tensor, 1, stream);
}
