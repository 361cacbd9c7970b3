/* The CPUs of a job whose worlds have been placed. */
#pragma once

#include "planner/sizing/plan.h"

#define RF_PLAN_OUT_OF_MEMORY "out of memory; try again"

/* Reads the request and the layout of `proposal`; fills in its workers, CPUs and notes. */
bool rf_size_cpus(const struct rf_partition *partition, const struct rf_job_flags *job_flags,
                  const struct rf_placement *placement, struct rf_proposal *proposal,
                  struct rf_message *error);

/* For a sized proposal: fills in the memory that Slurm will give it, and notes on that. */
void rf_size_memory(const struct rf_partition *partition, const struct rf_job_flags *job_flags,
                    struct rf_proposal *proposal);
