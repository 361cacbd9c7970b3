/* Slurm sends most signals to every process of a task, and a few, such as those of scancel --batch,
 * to the first alone. The task must get each once. So a thread of the sampler leaves its signals
 * pending, and the monitor asks it whether it has had the same one.
 *
 * The monitor may lead the process group in the task's place. A task that asks for a group of its
 * own, as timeout does, then leaves the one that is signalled. A second witness, outside the group,
 * tells those signals from the ones that every process gets. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* In the sampler. It answers on `link`, one end of a socket pair. */
void rf_witness_start(int link);
/* In a child of the monitor. It answers until the monitor has gone. */
void rf_witness_serve(int link);
/* In the monitor, just after it has received the signal. */
bool rf_witness_saw(int link, int signal_number, pid_t task);
