#ifndef RANKFIT_CLI_MONITOR_THREADS_H
#define RANKFIT_CLI_MONITOR_THREADS_H

#include "cli/monitor/tree.h"

/* Brings the member's threads and its bytes read up to date. False if the kernel keeps no times
 * for threads. */
bool rf_threads_look(struct rf_member *member);

#endif
