#pragma once

#include "agent/monitor/tree.h"

/* Brings the member's threads and its bytes read up to date. False if the kernel keeps no times
 * for threads. */
bool rf_threads_look(struct rf_member *member);
