/* A scaling's life, and its casts on one rank. */
#include "scaling.h"

#include <stdlib.h>

#include "error.h"

typedef struct rankfit_float8_delayed_config delayed_config;

static rankfit_status check_config(const delayed_config *config)
{
    if (config->size != sizeof(*config))
        return set_error(
            RANKFIT_ERROR_ARGUMENT,
            "the configuration's size is %zu, not %zu; start from "
            "RANKFIT_FLOAT8_DELAYED_CONFIG_INIT, with a librankfit as new as rankfit.h",
            config->size, sizeof(*config));
    if (config->history_len < 1 || config->history_len > RANKFIT_FLOAT8_MAX_HISTORY_LEN)
        return set_error(RANKFIT_ERROR_ARGUMENT, "history_len is %d; give 1 to %d",
                         config->history_len, RANKFIT_FLOAT8_MAX_HISTORY_LEN);
    if ((unsigned)config->scale_fn > RANKFIT_FLOAT8_MOST_RECENT)
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "scale_fn is %d; give RANKFIT_FLOAT8_MAX or RANKFIT_FLOAT8_MOST_RECENT",
                         (int)config->scale_fn);
    if (config->margin < 0 || config->margin > RANKFIT_FLOAT8_MAX_MARGIN)
        return set_error(RANKFIT_ERROR_ARGUMENT, "margin is %d; give 0 to %d", config->margin,
                         RANKFIT_FLOAT8_MAX_MARGIN);
    if (config->flags != 0)
        return set_error(RANKFIT_ERROR_ARGUMENT, "flags is %#x, and this version has none; give 0",
                         config->flags);
    return RANKFIT_OK;
}

void tracker_clear(struct tracker *tracker)
{
    tracker->nonfinite = 0;
    tracker->source = (struct scale_source){NO_AMAX, NO_AMAX};
    tracker->pending = NO_AMAX;
    tracker->oldest = 0;
    for (int32_t i = 0; i < tracker->history_len; i++)
        history_of(tracker)[i] = NO_AMAX;
}

static rankfit_status fill(rankfit_float8_scaling *scaling, const struct place *place,
                           const struct tracker *constants)
{
    size_t bytes = tracker_bytes(constants->history_len);
    void *tracker;
    rankfit_status status;

    scaling->memory = place->memory;
    scaling->copy = calloc(1, bytes);
    scaling->listed_history = calloc(constants->history_len, sizeof(float));
    if (!scaling->copy || !scaling->listed_history)
        return set_error(RANKFIT_ERROR_MEMORY, "out of memory");
    *scaling->copy = *constants;
    tracker_clear(scaling->copy);
    status = memory_alloc(place->memory, bytes, &tracker);
    if (status)
        return status;
    scaling->tracker = tracker;
    return place_copy(place, tracker, scaling->copy, bytes);
}

static rankfit_status create(const delayed_config *config, bool dynamic, rankfit_dtype format,
                             int device, rankfit_float8_scaling **scaling)
{
    struct place place;
    rankfit_status status;

    if (!scaling)
        return set_error(RANKFIT_ERROR_ARGUMENT, "`scaling` is NULL");
    *scaling = NULL;
    status = check_config(config);
    if (!status)
        status = check_format(format);
    if (!status)
        status = place_open(device, NULL, &place);
    if (status)
        return status;
    *scaling = calloc(1, sizeof(**scaling));
    if (!*scaling)
        return set_error(RANKFIT_ERROR_MEMORY, "out of memory");
    status = fill(*scaling, &place,
                  &(struct tracker){
                      .history_len = config->history_len,
                      .margin = config->margin,
                      .format = format,
                      .most_recent = config->scale_fn == RANKFIT_FLOAT8_MOST_RECENT,
                      .dynamic = dynamic,
                  });
    if (status) {
        rankfit_float8_scaling_destroy(*scaling);
        *scaling = NULL;
    }
    return status;
}

rankfit_status rankfit_float8_delayed_create(const delayed_config *config, rankfit_dtype format,
                                             int device, rankfit_float8_scaling **scaling)
{
    static const delayed_config DEFAULTS = RANKFIT_FLOAT8_DELAYED_CONFIG_INIT;

    return name_float8_error("scaling",
                             create(config ? config : &DEFAULTS, false, format, device, scaling));
}

rankfit_status rankfit_float8_dynamic_create(rankfit_dtype format, int device,
                                             rankfit_float8_scaling **scaling)
{
    static const delayed_config LATEST_ONLY = {.size = sizeof(delayed_config), .history_len = 1};

    return name_float8_error("scaling", create(&LATEST_ONLY, true, format, device, scaling));
}

void rankfit_float8_scaling_destroy(rankfit_float8_scaling *scaling)
{
    if (!scaling)
        return;
    exchange_destroy(&scaling->exchange, scaling->memory);
    memory_free(scaling->memory, scaling->tracker);
    free(scaling->listed_history);
    free(scaling->copy);
    free(scaling);
}

rankfit_status scaling_open(const rankfit_float8_scaling *scaling, rankfit_stream stream,
                            struct place *place)
{
    if (!scaling)
        return set_error(RANKFIT_ERROR_ARGUMENT, "the scaling is NULL");
    return place_open(scaling->memory.device, stream, place);
}

rankfit_status scaling_measure(rankfit_float8_scaling *scaling, const struct place *place,
                               const void *values, size_t count, rankfit_dtype dtype)
{
    struct scale_source *source = &scaling->tracker->source;
    struct encode_job job = {
        .values = values, .count = count, .dtype = dtype, .amax = &source->measured};

    /* Only the tracker knows if the history is empty: every amax so far may have been NaN. */
    if (!scaling->copy->dynamic)
        job.unless = &source->basis;
    else if (scaling->has_basis)
        return RANKFIT_OK;
    return place_encode(place, &job);
}

rankfit_status scaling_encode(rankfit_float8_scaling *scaling, const struct place *place,
                              const void *values, uint8_t *codes, size_t count, rankfit_dtype dtype,
                              float *scale)
{
    struct tracker *tracker = scaling->tracker;
    amax_bits *amax = scaling->copy->dynamic ? NULL : &tracker->pending;
    struct encode_job job = {values, count, dtype, scaling->copy->format, codes, scale, amax, NULL};
    rankfit_status status =
        place->processor->scale(&place->queue, &(struct scale_job){tracker, dtype, scale});

    return status ? status : place_encode(place, &job);
}

rankfit_status rankfit_float8_cast(rankfit_float8_scaling *scaling, const void *values,
                                   uint8_t *codes, size_t count, rankfit_dtype dtype, float *scale,
                                   rankfit_stream stream)
{
    struct place place;
    rankfit_status status = scaling_open(scaling, stream, &place);

    if (!status)
        status = check_cast(&place, values, count, dtype, codes, count, scale);
    if (!status)
        status = scaling_measure(scaling, &place, values, count, dtype);
    if (!status)
        status = scaling_encode(scaling, &place, values, codes, count, dtype, scale);
    return name_float8_error("cast", status);
}

rankfit_status rankfit_float8_observe(rankfit_float8_scaling *scaling, const void *values,
                                      size_t count, rankfit_dtype dtype, rankfit_stream stream)
{
    struct encode_job job = {.values = values, .count = count, .dtype = dtype};
    struct place place;
    rankfit_status status = scaling_open(scaling, stream, &place);

    if (!status)
        status = check_value_type(dtype);
    if (!status)
        status =
            check_buffers(&place, &(struct buffer){"values", values, count, value_bytes(dtype)}, 1);
    if (status)
        return name_float8_error("observe", status);
    scaling->announced = true;
    job.amax = &scaling->tracker->pending;
    return name_float8_error("observe", place_encode(&place, &job));
}
