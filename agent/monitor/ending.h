/* Finds out how a process ended, and whether it had been told to.
 *
 * A task's reaper reports its status. A launcher's rank is no child of rankfit's, so it is watched
 * through a pidfd. From Linux 6.15 on that keeps the status. Before, it wakes the monitor, which
 * reads the status from /proc unless the launcher is faster. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define RF_NO_STATUS (-1) /* in place of a wait status */

/* Readable once a watched process has ended, or -1. */
int rf_endings_descriptor(void);
/* Returns a descriptor for the next function, or -1. */
int rf_ending_watch(pid_t pid);
/* False while the process lives. Otherwise it sets `*status` if it can, and ends the watch. */
bool rf_ending_take(int *watch, pid_t pid, int *status);
void rf_ending_unwatch(int *watch);

/* Whether the status is that of SIGTERM, SIGINT or SIGHUP, also as a shell passes it on. */
bool rf_status_is_of_stop(int status);
