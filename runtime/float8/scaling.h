/* A scaling chooses the scales for one tensor, step after step. Its numbers are in a tracker on the
 * tensor's device. This is the host's side, which knows only which calls have been made. */
#ifndef RANKFIT_FLOAT8_SCALING_H
#define RANKFIT_FLOAT8_SCALING_H

#include "exchange.h"

struct rankfit_float8_scaling {
    struct memory memory;
    struct tracker *tracker; /* in `memory` */
    struct tracker *copy;    /* on the host: its constants always, the rest when it is fetched */
    float *listed_history;   /* for rankfit_float8_scaling_stats() */
    struct exchange exchange;

    /* The host cannot see the tracker without waiting, so it goes by the calls that were made. */
    bool announced;   /* since the last sync, by a call that every rank makes, an amax was taken */
    bool has_basis;   /* such an amax has gone through a sync, and still holds */
    uint64_t sharers; /* the ranks of the last sync, as sharers_of() names them; 0 for none */
    bool listed;      /* while a sync looks for repeats */
};

/* The checks that every call on a scaling begins with. */
rankfit_status scaling_open(const rankfit_float8_scaling *scaling, rankfit_stream stream,
                            struct device_context *context);

/* Fails unless each is listed once and is on `device`, where `owner` is, as in "the first is". */
rankfit_status check_scalings(rankfit_float8_scaling *const *scalings, size_t count, int device,
                              const char *owner);

/* scaling_open() for a list of at least one. */
rankfit_status scalings_open(rankfit_float8_scaling *const *scalings, size_t count,
                             rankfit_stream stream, struct device_context *context);

/* The two halves of a cast, for as many tensors as the processor takes at once. Between them an
 * all-gather may share a tracker's `source`. */
rankfit_status scalings_measure(rankfit_float8_scaling *const *scalings,
                                const struct device_context *context,
                                const struct rankfit_float8_tensor *tensors, size_t count);
rankfit_status scalings_encode(rankfit_float8_scaling *const *scalings,
                               const struct device_context *context,
                               const struct rankfit_float8_tensor *tensors, size_t count);

static inline size_t tracker_bytes(int history_len)
{
    return sizeof(struct tracker) + history_len * sizeof(amax_bits);
}

/* Empties the history, and keeps the configuration. */
void tracker_clear(struct tracker *tracker);

#endif
