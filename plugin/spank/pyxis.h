/* Tasks that pyxis puts into a container, whose image holds nothing of rankfit's.
 *
 * pyxis moves a task in its own task_init. If plugstack.conf lists it after rankfit, our hook runs
 * on the node, and the monitor stays there. If it lists it before, our hook starts inside. The task
 * then has every capability of the container's user namespace until its exec, so it can chroot to
 * the node's root, which was opened earlier, do what it would have done there, and return.
 *
 * Either way the task reaches its records and the probe through descriptors, as neither is mounted.
 * No descriptor gives the user anything new: each use is checked against the user's own
 * rights, and pyxis would mount the same files on request. */
#pragma once

#include <limits.h>
#include <slurm/spank.h>
#include <stdbool.h>

/* These two run as root and cannot fail. The first is for slurmstepd's init, before pyxis reads its
 * options; the second for task_init_privileged, the last hook that is sure to run on the node. */
void rf_pyxis_keep_rendezvous(spank_t spank);
void rf_pyxis_remember_node(spank_t spank);

/* Between these two, a task has the node's files and the job's variables in either order. They run
 * as the user. If the second returns false, the task is outside its container and must not start.
 */
void rf_pyxis_leave_container(spank_t spank);
bool rf_pyxis_return_to_container(spank_t spank);

/* In a task that is meant for a container, replaces `folder` by a path that leads to it from there.
 */
void rf_pyxis_share_folder(char folder[PATH_MAX]);
