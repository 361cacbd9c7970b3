/* Where nodes differ, Slurm decides later which of them a job that keeps its tasks gets. A forecast
 * is what it would make of the job on one shape of node, and the plan has to suit every one. */
#pragma once

#include "planner/cluster/offers.h"
#include "planner/sizing/plain_slurm.h"

#define RF_OPEN_NODE_COUNT "its nodes, and so its GPUs, are not known; give one number with --nodes"

struct rf_forecast {
    const struct rf_offer *offer;
    struct rf_plain_shape shape;
};

struct rf_forecasts {
    uint32_t count;
    struct rf_forecast items[RF_MAX_OFFERS];
};

/* Makes one for each offer that the job may run on, and sets `tightest` from those. */
bool rf_forecasts_make(const struct rf_offers *offers, const struct rf_job_flags *job_flags,
                       struct rf_forecasts *forecasts, struct rf_partition *tightest,
                       struct rf_message *error);
/* A shape whose bounds cover them all. False if they do not agree on the job's GPUs. */
bool rf_forecasts_merge(const struct rf_forecasts *forecasts, const struct rf_job_flags *job_flags,
                        struct rf_plain_shape *merged, struct rf_message *error);
