/* Writes the record of what Slurm has granted a job that has no plan. Its tasks can only guess at
 * the GPUs of other nodes, so the controller is asked: once, and never while a task waits to start.
 */
#pragma once

#include <stdbool.h>

/* It does nothing if the job's latest allocation needs none. With `counts_from_start`, a job
 * without a batch script begins with its allocation, and not with its first step. */
void rf_grant_record_write(const char *folder, bool counts_from_start);
