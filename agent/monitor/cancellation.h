/* Finds out whether a task has ended because Slurm is ending its job, as after scancel, a time
 * limit or a requeue. Slurm's signals reach only the tasks, and many a launcher answers them with
 * exit status 1, so only the controller can tell that from a failure.
 *
 * Thousands of tasks may end in the same second. So of all monitors of a step only the first to see
 * a bad ending asks, once, and none does if the job's script has died of the signal already. The
 * answer is a file in the step's folder, from which the reader learns it for all the tasks. */
#pragma once

#include <stdbool.h>

/* Call it while the task's reaper waits, so that the job cannot have ended by itself. `folder` is
 * that of the task's launch, and `status` a wait status. It takes up to 2 s. */
void rf_cancellation_note(const char *folder, bool is_script, int status);
