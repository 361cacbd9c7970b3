/* This reads a job's size from the SLURM_ variables of one of its tasks, which cannot ask the
 * controller. */
#pragma once

#include "planner/ranks/variables.h"
#include "planner/request/request.h"

/* Unless a flag counts them all, every node is taken to have the GPUs of this one. */
bool rf_job_size_in(const struct rf_variables *variables, struct rf_job_size *has);

/* The CPUs of each of the job's `*nodes`, for the caller to free. NULL if they are not known. */
uint32_t *rf_job_cpus_per_node(const struct rf_variables *variables, uint32_t *nodes);
