/* What a rank's forwarder tells the process that started its world: that the rank has started, or
 * how it has failed.
 *
 * An event is a line of numbers behind a mark. Through srun and mpiexec the only way back is
 * standard error, from which the relay takes it out again. A rank that rankfit starts itself has a
 * pipe, so that its standard error can be the terminal. */
#pragma once

#include "lib/base/text.h"

/* This holds the number of that pipe's descriptor. */
#define RF_EVENTS_VARIABLE "RANKFIT_WORLD_EVENTS"
#define RF_EVENT_MARK '\036'

enum rf_rank_event_type {
    RF_RANK_STARTED,
    RF_RANK_CANNOT_START,
    RF_RANK_FAILED
};

struct rf_rank_event {
    uint32_t type;
    uint32_t rank;
    uint32_t forwarder; /* Signals reach the rank through this process id, or through its step. */
    uint32_t step_id;
    uint32_t status; /* as wait() gives it */
    uint32_t out_of_memory;
    struct rf_message error;
};

void rf_rank_event_send(int descriptor, const struct rf_rank_event *event);
/* Takes an event off the end of `line`, where another rank's unfinished line may stay behind. */
bool rf_rank_event_take(struct rf_span *line, struct rf_rank_event *event);
