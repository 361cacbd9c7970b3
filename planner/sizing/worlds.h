/* This plans a job with worlds: it picks its nodes among the offers, lays it out on them
 * (layout.h), places its worlds (placement.h) and gives it its CPUs (sizing.h).
 *
 * The nodes with the most GPUs are tried first, as they split the worlds least. The job may then
 * run on any node with as many GPUs as it takes, unless its workers need CPUs that only some of
 * those have. A job with whole nodes takes the smallest that do. */
#pragma once

#include "planner/sizing/holding.h"

struct rf_world_job {
    const struct rf_demand *demand;
    const struct rf_supply *supply;
    const struct rf_job_flags *job_flags; /* with what its partitions imply */
    bool world_is_implied;
    uint32_t *effort;
};

/* Completes a proposal that holds the request. `partition` gets the tightest of the offers that the
 * job may then run on. */
bool rf_worlds_plan(const struct rf_world_job *job, const struct rf_offers *offers,
                    struct rf_partition *partition, struct rf_proposal *proposal,
                    struct rf_message *error);
