/* Telling a signal that every process of a rank has had from one that came to its forwarder alone.
 *
 * Without cgroups, Slurm sends a signal to all of a task's processes, and the forwarder must not
 * repeat it. Nothing in a signal says so. So the forwarder keeps an idle child that leaves its own
 * signals pending, and asks that listener whether it has had the same one. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct rf_listener {
    pid_t pid;
    int link;
};

/* All signals must be blocked. */
bool rf_listener_start(struct rf_listener *listener);
void rf_listener_stop(const struct rf_listener *listener);
/* Call it just after the signal has come. */
bool rf_signal_was_broadcast(const struct rf_listener *listener, int signal_number);
