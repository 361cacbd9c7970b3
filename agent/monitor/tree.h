/* Follows the processes below a task through /proc, and sorts them into ranks.
 *
 * The task may be a rank itself, or a launcher or script below which ranks come and go. Each sample
 * looks at the known members, adds their new children, and books what they have used to their
 * groups. */
#pragma once

#include "agent/monitor/members.h"

/* The caller has set the tree's `progress_stem`, `is_rank`, `cgroup` and `paused`, and the tree
 * owns them. The task is the rank at `place`, or else the rest has that place. */
void rf_tree_open(struct rf_process_tree *tree, pid_t task, const struct rf_rank_place *place);
/* The step has been `paused` for so many seconds in all.
 *
 * Only the last sample has a `total`: what the task's reaper says that it used, or zeros, with the
 * wait of its main thread alone. Any other sample of a task that has gone does nothing and returns
 * false, so that the last can still follow.
 */
bool rf_tree_sample(struct rf_process_tree *tree, double now, double paused,
                    const struct rf_use *total);
/* Notes how the ranks below the task have ended. False if none has since the call before. */
bool rf_tree_take_endings(struct rf_process_tree *tree);
void rf_tree_close(struct rf_process_tree *tree);

bool rf_tree_has_member(const struct rf_process_tree *tree, pid_t pid);
/* The first process that is known to train, or else the latest. */
const struct rf_member *rf_tree_trainer(const struct rf_process_tree *tree);
/* Whether a signal has stopped all that may train, and whether it has stopped the task itself. */
bool rf_tree_is_stopped(const struct rf_process_tree *tree);
bool rf_tree_has_stopped_task(const struct rf_process_tree *tree);
