/* A job's size, as its tasks see it. */
#pragma once

#include "planner/ranks/variables.h"

struct rf_job_size {
    uint32_t cpus;
    uint32_t gpus;
};

/* A task cannot ask the controller, and is told the GPUs of its own node alone. */
bool rf_job_size_in(const struct rf_variables *variables, struct rf_job_size *has);

/* The CPUs of each of the job's `*nodes`, for the caller to free. NULL if they are not known. */
uint32_t *rf_job_cpus_per_node(const struct rf_variables *variables, uint32_t *nodes);
