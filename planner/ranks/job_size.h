/* This reads a job's size from the SLURM_ variables of one of its tasks, which cannot ask the
 * controller. */
#pragma once

#include "planner/request/request.h"

/* Unless a flag counts them all, every node is taken to have the GPUs of this one. */
bool rf_job_size_in(char *const *environment, struct rf_job_size *has);

/* The CPUs of each of the job's `*nodes`, for the caller to free. NULL if they are not known. */
uint32_t *rf_job_cpus_per_node(char *const *environment, uint32_t *nodes);
