/* Slurm sends most signals to every process of a task, and a few, such as those of scancel --batch,
 * to the first alone. The task must get each once. So a thread of the sampler leaves its signals
 * pending, and the monitor asks it whether it has had the same one. */
#ifndef RANKFIT_CLI_MONITOR_WITNESS_H
#define RANKFIT_CLI_MONITOR_WITNESS_H

#include <stdbool.h>
#include <sys/types.h>

/* In the sampler. It answers on `link`, one end of a socket pair. */
void rf_witness_start(int link);
/* In the monitor, just after it has received the signal. */
bool rf_witness_saw(int link, int signal_number, pid_t task);

#endif
