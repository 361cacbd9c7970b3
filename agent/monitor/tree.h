/* Follows the processes below a task through /proc, and sorts them into ranks.
 *
 * The task may be a rank itself, or a launcher or script below which ranks come and go. Each sample
 * looks at the known members, adds their new children, and books what they have used to their
 * groups. */
#pragma once

#include "agent/monitor/members.h"

/* With `progress_stem` NULL the task is the rank at `place`. Otherwise the rest has that place, and
 * the tree owns the text. */
void rf_tree_open(struct rf_process_tree *tree, pid_t task, const struct rf_rank_place *place,
                  char *progress_stem);
/* Only the last sample has a `total`: what the task's reaper says that it used, or zeros, with the
 * wait of its main thread alone. Any other sample of a task that has gone does nothing and returns
 * false, so that the last can still follow.
 */
bool rf_tree_sample(struct rf_process_tree *tree, double now, const struct rf_use *total);
void rf_tree_close(struct rf_process_tree *tree);
