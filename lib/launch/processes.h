/* One world's processes: starting them, getting signals to its ranks, and gathering its result from
 * the ranks' events, srun's messages and the processes' ends. */
#pragma once

#include "lib/launch/run.h"

/* After a failure, the world's result has the cause, and some of its processes may be running. */
bool rf_world_start(struct rf_run *run, struct rf_world *world);
/* Reaps one of its processes, which has ended, and returns whether that one succeeded. */
bool rf_world_reap(struct rf_world *world, struct rf_process *process);
/* The signal reaches each rank's forwarder. If the ranks are not up yet, it ends their start. */
void rf_world_signal(struct rf_world *world, int signal_number);
bool rf_world_is_up(const struct rf_world *world);
bool rf_world_is_running(const struct rf_world *world);
