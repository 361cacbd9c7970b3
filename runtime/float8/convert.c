/* The public casts that keep no state. */
#include "place.h"

static rankfit_status find_amax(const struct place *place, const void *values, size_t count,
                                rankfit_dtype dtype, float *amax)
{
    const struct buffer buffers[] = {
        {"values", values, count, value_bytes(dtype)},
        {"amax", amax, 1, sizeof(*amax)},
    };
    struct encode_job job = {
        .values = values, .count = count, .dtype = dtype, .amax = (amax_bits *)amax};
    rankfit_status status = check_value_type(dtype);

    if (!status)
        status = check_buffers(place, buffers, 2);
    if (!status)
        status = place->processor->scale(&place->queue, &(struct scale_job){.result = amax});
    return status ? status : place_encode(place, &job);
}

rankfit_status rankfit_float8_amax(int device, const void *values, size_t count,
                                   rankfit_dtype dtype, float *amax, rankfit_stream stream)
{
    struct place place;
    rankfit_status status = place_open(device, stream, &place);

    if (!status)
        status = find_amax(&place, values, count, dtype, amax);
    return name_float8_error("amax", status);
}

rankfit_status rankfit_float8_encode(int device, const void *values, uint8_t *codes, size_t count,
                                     rankfit_dtype dtype, rankfit_dtype format, const float *scale,
                                     rankfit_stream stream)
{
    struct encode_job job = {values, count, dtype, format, codes, scale, NULL, NULL};
    struct place place;
    rankfit_status status = check_format(format);

    if (!status)
        status = place_open(device, stream, &place);
    if (!status)
        status = check_cast(&place, values, count, dtype, codes, count, scale);
    if (!status)
        status = place_encode(&place, &job);
    return name_float8_error("encode", status);
}

rankfit_status rankfit_float8_decode(int device, const uint8_t *codes, void *values, size_t count,
                                     rankfit_dtype dtype, rankfit_dtype format, const float *scale,
                                     rankfit_stream stream)
{
    struct decode_job job = {codes, values, count, dtype, format, scale};
    struct place place;
    rankfit_status status = check_format(format);

    if (!status)
        status = place_open(device, stream, &place);
    if (!status)
        status = check_cast(&place, values, count, dtype, codes, count, scale);
    if (!status)
        status = place_decode(&place, &job);
    return name_float8_error("decode", status);
}
