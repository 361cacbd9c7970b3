/* What the local and slurm_allocation executors share: a pool of GPUs, and tries that run as forked
 * children of the controller.
 *
 * A try holds a slot, which has its nodes and GPUs. Its process outlives the controller for long
 * enough to stop the ranks in order and to store the outcome. */
#pragma once

#include "lib/search/slots.h"

/* Also opens the search's records, and runs node_setup on `all` of the pool's nodes. */
bool rf_pool_open(struct rf_search *search, struct rf_try_resources all, struct rf_message *error);

/* These are an executor's functions. */
bool rf_pool_reserve(struct rf_attempt *attempt);
bool rf_pool_start(struct rf_search *search, struct rf_attempt *attempt, struct rf_message *error);
bool rf_pool_poll(struct rf_search *search);
void rf_pool_stop(struct rf_search *search, bool kills);
void rf_pool_settle(struct rf_search *search);
