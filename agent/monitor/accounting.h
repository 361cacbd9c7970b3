/* Books what a tree's members have used since the sample before to their groups, as a rank's own or
 * as its workers'. The kernel adds a child's counters to its parent's when that waits for it, and a
 * thread's to its process's. So those that came and went between two samples are found there, and
 * what was seen of the others is credited, so as not to count twice. */
#pragma once

#include "agent/monitor/members.h"

/* The step was `paused` for so long since the sample before. For `total`, see rf_tree_sample. */
void rf_account_for_sample(struct rf_process_tree *tree, double now, double paused,
                           const struct rf_use *total);
