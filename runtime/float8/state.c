/* These calls copy a scaling's numbers to the host to show or save them, or load them back. */
#include "error.h"
#include "scaling.h"
#include "state_format.h"

/* Fills `copy` and `listed_history`. */
static rankfit_status fetch(rankfit_float8_scaling *scaling, rankfit_stream stream,
                            int *history_count)
{
    struct device_context context;
    rankfit_status status = scaling_open(scaling, stream, &context);

    if (!status)
        status = context_copy(&context, scaling->copy, scaling->tracker,
                              tracker_bytes(scaling->copy->history_len));
    if (!status)
        *history_count = list_history(scaling->copy, scaling->listed_history);
    return status;
}

rankfit_status rankfit_float8_scaling_stats(rankfit_float8_scaling *scaling,
                                            struct rankfit_float8_stats *stats,
                                            rankfit_stream stream)
{
    rankfit_status status;

    if (!stats || stats->size < sizeof(*stats))
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "float8 stats: give a struct rankfit_float8_stats with its `size` set");
    status = fetch(scaling, stream, &stats->history_count);
    if (status)
        return name_float8_error("stats", status);
    stats->nonfinite = scaling->copy->nonfinite;
    stats->history = scaling->listed_history;
    stats->scale = scale_for(scaling->copy, scaling->copy->source.basis, RANKFIT_FLOAT32);
    return RANKFIT_OK;
}

rankfit_status rankfit_float8_save(rankfit_float8_scaling *scaling, void **state, size_t *size,
                                   rankfit_stream stream)
{
    int history_count;
    rankfit_status status;

    if (state)
        *state = NULL;
    if (!state || !size)
        return set_error(RANKFIT_ERROR_ARGUMENT, "float8 save: `state` or `size` is NULL");
    status = fetch(scaling, stream, &history_count);
    if (!status)
        status = state_write(scaling->copy, scaling->listed_history, history_count, state, size);
    return name_float8_error("save", status);
}

static rankfit_status load(rankfit_float8_scaling *scaling, const void *state, size_t size,
                           rankfit_stream stream)
{
    struct device_context context;
    rankfit_status status = scaling_open(scaling, stream, &context);

    if (status)
        return status;
    if (!state)
        return set_error(RANKFIT_ERROR_ARGUMENT, "`state` is NULL");
    tracker_clear(scaling->copy);
    status = state_read(state, size, scaling->copy);
    if (status)
        return status;
    /* Other ranks may have loaded other states. */
    scaling->announced = false;
    scaling->has_basis = false;
    return context_copy(&context, scaling->tracker, scaling->copy,
                        tracker_bytes(scaling->copy->history_len));
}

rankfit_status rankfit_float8_load(rankfit_float8_scaling *scaling, const void *state, size_t size,
                                   rankfit_stream stream)
{
    return name_float8_error("load", load(scaling, state, size, stream));
}
