/* This sizes a job whose tasks, nodes and GPUs stay plain Slurm's: only its CPUs rise.
 *
 * A node needs the CPUs of the ranks on its GPUs. A job that has them is not changed. Otherwise
 * --cpus-per-task rises to that need over the node's tasks. Where Slurm decides how many GPUs or
 * tasks a node gets, the CPUs per GPU rise instead, as only they reach every node. Neither rises
 * beyond what any node that the job may get can give, so Slurm accepts the job if it would have
 * without. */
#pragma once

#include "planner/cluster/offers.h"
#include "planner/sizing/plan.h"

/* Completes a proposal that holds a request without worlds. `partition` gets the tightest of the
 * offers that the job may run on. It sets `failure` to RF_PLAN_REFUSED only if the request itself
 * is wrong or the site refuses it. */
bool rf_raise_cpus(const struct rf_offers *offers, const struct rf_job_flags *job_flags,
                   struct rf_partition *partition, struct rf_proposal *proposal,
                   struct rf_message *error);

/* How many tasks of `cpus_per_task` a node that now has `node_cpus` would have held unraised. Slurm
 * starts that many where no flag counts them, and MPI takes them for its slots. */
uint32_t rf_raised_slots(const struct rf_plan *plan, uint32_t node_cpus, uint32_t cpus_per_task);
