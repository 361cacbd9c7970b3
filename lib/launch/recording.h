/* Opening and closing the records of `rankfit run`, of `rankfit measure` and of a search.
 *
 * A process has one recording, which its forks share: the job's folder, and in it a folder for each
 * world. Whatever goes wrong here costs the report, and never the training. */
#pragma once

#include "lib/launch/run.h"

struct rf_recorded {
    const struct rf_allocation *allocation; /* Outside a job it is NULL, and the next two count. */
    uint32_t gpus;
    uint32_t planned_cpus;
    const char *name;
    uint32_t report; /* --dp-report, or RF_UNSET */
    rf_notify *notify;
    bool is_unplanned;  /* It is no part of the job's request, and so ends its own report. */
    bool is_later_task; /* Another process of the step describes the job. */
};

/* Both return the job's folder, or NULL if nothing is recorded. */
const char *rf_recording_open(const struct rf_recorded *recorded);
const char *rf_recording_folder(void);
/* False inside something that is measured, which then tells the notices and the summary. */
bool rf_recording_is_own(void);
/* `rung` counts from 1. It and `target` are RF_UNSET outside a search. */
void rf_recording_add_world(struct rf_world *world, const char *series, uint32_t rung,
                            uint32_t target);
/* True if a summary is due now, and will not come at the end of the job. */
bool rf_recording_close(void);
