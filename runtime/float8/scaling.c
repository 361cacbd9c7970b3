#include "scaling.h"

#include <stdio.h>
#include <stdlib.h>

#include "error.h"

enum {
    WHERE_TEXT_BYTES = 32
};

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

static rankfit_status fill(rankfit_float8_scaling *scaling, const struct device_context *context,
                           const struct tracker *constants)
{
    size_t bytes = tracker_bytes(constants->history_len);
    void *tracker;
    rankfit_status status;

    scaling->memory = context->memory;
    scaling->copy = calloc(1, bytes);
    scaling->listed_history = calloc(constants->history_len, sizeof(float));
    if (!scaling->copy || !scaling->listed_history)
        return set_error(RANKFIT_ERROR_MEMORY, "out of memory");
    *scaling->copy = *constants;
    tracker_clear(scaling->copy);
    status = memory_alloc(context->memory, bytes, &tracker);
    if (status)
        return status;
    scaling->tracker = tracker;
    return context_copy(context, tracker, scaling->copy, bytes);
}

static rankfit_status create(const delayed_config *config, bool dynamic, rankfit_dtype format,
                             int device, rankfit_float8_scaling **scaling)
{
    struct device_context context;
    rankfit_status status;

    if (!scaling)
        return set_error(RANKFIT_ERROR_ARGUMENT, "`scaling` is NULL");
    *scaling = NULL;
    status = check_config(config);
    if (!status)
        status = check_format(format);
    if (!status)
        status = context_open(device, NULL, &context);
    if (status)
        return status;
    *scaling = calloc(1, sizeof(**scaling));
    if (!*scaling)
        return set_error(RANKFIT_ERROR_MEMORY, "out of memory");
    status = fill(*scaling, &context,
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
                            struct device_context *context)
{
    if (!scaling)
        return set_error(RANKFIT_ERROR_ARGUMENT, "the scaling is NULL");
    return context_open(scaling->memory.device, stream, context);
}

static const char *describe_device(int device, char text[WHERE_TEXT_BYTES])
{
    if (device == RANKFIT_HOST)
        return "the host";
    snprintf(text, WHERE_TEXT_BYTES, "GPU %d", device);
    return text;
}

static rankfit_status check_device(const rankfit_float8_scaling *scaling, int device,
                                   const char *owner)
{
    char texts[2][WHERE_TEXT_BYTES];

    if (!scaling)
        return set_error(RANKFIT_ERROR_ARGUMENT, "a scaling is NULL");
    if (scaling->memory.device == device)
        return RANKFIT_OK;
    return set_error(RANKFIT_ERROR_ARGUMENT,
                     "a scaling is on %s, but %s on %s; keep the scalings and their tensors there",
                     describe_device(scaling->memory.device, texts[0]), owner,
                     describe_device(device, texts[1]));
}

rankfit_status check_scalings(rankfit_float8_scaling *const *scalings, size_t count, int device,
                              const char *owner)
{
    rankfit_status status = RANKFIT_OK;
    size_t marked;

    if (!scalings)
        return set_error(RANKFIT_ERROR_ARGUMENT, "`scalings` is NULL");
    for (marked = 0; marked < count; marked++) {
        status = check_device(scalings[marked], device, owner);
        if (!status && scalings[marked]->listed)
            status = set_error(
                RANKFIT_ERROR_ARGUMENT,
                "the scaling at index %zu is earlier in the list too; give each once", marked);
        if (status)
            break;
        scalings[marked]->listed = true;
    }
    for (size_t i = 0; i < marked; i++)
        scalings[i]->listed = false;
    return status;
}

rankfit_status scalings_open(rankfit_float8_scaling *const *scalings, size_t count,
                             rankfit_stream stream, struct device_context *context)
{
    int device = scalings && scalings[0] ? scalings[0]->memory.device : RANKFIT_HOST;
    rankfit_status status = check_scalings(scalings, count, device, "the first is");

    return status ? status : context_open(device, stream, context);
}
