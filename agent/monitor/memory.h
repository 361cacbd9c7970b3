/* Samples each rank's memory, with shared pages counted once. The kernel walks every page for that,
 * so it is measured as often as a small share of a CPU allows, and sooner when a rank has grown. */
#pragma once

#include "agent/monitor/members.h"

struct rf_memory_budget {
    double cpu_share;
    double paid_until; /* on CLOCK_BOOTTIME */
};

void rf_memory_sample(struct rf_process_tree *tree, struct rf_memory_budget *budget);
