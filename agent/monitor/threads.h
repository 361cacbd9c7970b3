/* Samples a process thread by thread. Only there does the kernel count the wait for a CPU, and some
 * loaders' workers are threads. Those that have been idle are looked at less often. */
#pragma once

#include "agent/monitor/members.h"

/* Brings the member's threads and its bytes read up to date. False if the kernel keeps no times
 * for threads. */
bool rf_threads_look(struct rf_member *member);
