/* Finds a PyTorch program that Python has started without the probe, so that the report can say why
 * it has no duty. A script that replaces PYTHONPATH loses the probe, and nothing can prevent that.
 */
#pragma once

#include <sys/types.h>

/* "path", "flag" or "hidden", which lib/records/lost_probe.c explains. It is NULL if the process
 * has the probe, or has no PyTorch. */
const char *rf_lost_probe_cause(pid_t pid);
