/* The order in which the slurm_allocation executor makes its steps, which decides their GPUs; see
 * rf_steps_schedule. The tries are separate processes, so each waits for those before it. */
#pragma once

#include "lib/search/pool.h"

/* Sorts the reserved attempts, and notes the GPUs that Slurm will then give each. */
void rf_step_order_arrange(const struct rf_search *search, const struct rf_allocation *job,
                           size_t *chosen, size_t count);
/* In a try's process. It returns early if the try is to stop. */
void rf_step_order_await(const struct rf_slot *slot, const struct rf_allocation *job);
