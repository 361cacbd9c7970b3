#pragma once

#include "agent/monitor/tree.h"

/* Books what the members have used since the sample before to their groups, as a rank's own or its
 * workers'. Threads and children that came and went unseen are found in their process's totals. */
void rf_account_for_sample(struct rf_process_tree *tree, double now);
