/* What Slurm says of the job that a try runs in. */
#pragma once

#include "lib/search/outcome.h"
#include "lib/slurm/allocation.h"

#define RF_TIME_LIMIT_REASON                                                                    \
    "it reached the job's time limit without saving; raise executor.time, or have it pause on " \
    "SIGTERM"

struct rf_job_facts {
    bool is_ending;
    uint32_t node_count; /* 0 if not known */
    double time_left;    /* seconds; 0 if there is no limit */
};

/* A controller that does not answer is taken to mean that all is well. */
struct rf_job_facts rf_job_facts_of(uint32_t job_id);

/* The seconds after which to ask for a pause, so that it is saved within `time_left`. Infinite if
 * there is no limit, or too little time to do both. */
double rf_time_to_stop(double time_left, double stop_seconds);

/* Changes the outcome of a failed try if its job is ending, or has lost one of the try's nodes. */
void rf_job_take_blame(const struct rf_allocation *part, struct rf_outcome *outcome);
