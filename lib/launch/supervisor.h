/* Runs the worlds of a prepared run side by side, until each has its result.
 *
 * Worlds start in waves, as the order of a job's steps decides their GPUs. A rank that fails ends
 * its own world and no other: its peers get SIGTERM, and a little later SIGKILL. What a signal to
 * this process means is the caller's to say, and rf_run_to_end says it for `rankfit run`. */
#pragma once

#include "lib/launch/run.h"

/* Starts the first wave. From now on, `signals` are blocked and come through rf_run_wait. */
bool rf_run_start(struct rf_run *run, sigset_t signals, struct rf_message *error);
bool rf_run_is_running(const struct rf_run *run);
/* Deals with the next event, and returns it if it is a signal, or else 0. */
int rf_run_wait(struct rf_run *run, double deadline);
/* A signal that ends ranks also keeps the worlds that have not started from starting. */
void rf_run_signal(struct rf_run *run, int signal_number);

/* Starts the run, and passes this process's signals on to the ranks until all have ended. */
bool rf_run_to_end(struct rf_run *run, struct rf_message *error);
