/* This gives a job its CPUs once its worlds have been placed. Every node gets those of the
 * neediest, in equal tasks of whole cores, within the site's cap and no fewer than the user has
 * asked for. */
#pragma once

#include "planner/sizing/plan.h"

/* Reads the request and the layout of `proposal`; fills in its workers, CPUs and notes. If
 * memory runs out, the proposal's `failure` says so, and `error` is not set. */
bool rf_size_cpus(const struct rf_partition *partition, const struct rf_job_flags *job_flags,
                  const struct rf_placed_world *placement, struct rf_proposal *proposal,
                  struct rf_message *error);
/* The --cpus-per-task of a step with a task per rank. Slurm's tasks are all alike, so this serves
 * the world's neediest node. Nodes differ where only some ranks load data. */
uint32_t rf_size_task(const struct rf_training *training, const struct rf_placed_world *world,
                      uint32_t cpus_per_core);
