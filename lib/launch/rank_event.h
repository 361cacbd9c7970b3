/* What a rank's forwarder tells the process that started its world: that the rank has started, or
 * how it has failed.
 *
 * An event is a line of numbers behind a mark. Through srun and mpiexec the only way back is
 * standard error, from which the relay takes it out again. A rank that rankfit starts itself has a
 * pipe, so that its standard error can be the terminal. */
#pragma once

#include <signal.h>

#include "lib/base/text.h"

/* The forwarder turns this into SIGTERM, unless the rank has had one. It is harmless to the other
 * processes of a step, so Slurm may send it to them all. */
#define RF_STOP_SIGNAL SIGWINCH

/* This holds the number of that pipe's descriptor. */
#define RF_EVENTS_VARIABLE "RANKFIT_WORLD_EVENTS"
#define RF_EVENT_MARK '\036'

enum rf_rank_event_type {
    RF_RANK_STARTED,
    RF_RANK_CANNOT_START,
    RF_RANK_FAILED,
    RF_RANK_CANNOT_FORK,
    /* A rank that was asked to stay says how it goes on, with its milliseconds of imports. */
    RF_RANK_LEAVES,
    RF_RANK_STAYS,
    RF_RANK_STAYS_STOPPED
};

/* Where the kernel has killed a process for memory while a failed rank ran. */
enum rf_memory_kill {
    RF_NO_MEMORY_KILL,
    RF_MEMORY_KILL_ON_NODE,
    RF_MEMORY_KILL_IN_STEP
};

struct rf_rank_event {
    uint32_t type;
    uint32_t rank;
    uint32_t forwarder; /* Signals reach the rank through this process id, or through its step. */
    uint32_t step_id;
    uint32_t status; /* as wait() gives it */
    uint32_t memory_kill;
    struct rf_message text; /* The name of the rank's GPU, or why it cannot start. */
};

void rf_rank_event_send(int descriptor, const struct rf_rank_event *event);
/* Takes an event off the end of `line`, where another rank's unfinished line may stay behind. */
bool rf_rank_event_take(struct rf_span *line, struct rf_rank_event *event);
