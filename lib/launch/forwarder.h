/* The process that stands for a rank, and forwards its signals.
 *
 * With cgroups, Slurm signals a task alone, and elsewhere all of its descendants. `rankfit run`
 * signals the forwarder alone. Whoever sends a signal, the trainer gets it once. */
#pragma once

#include <signal.h>

/* The forwarder turns this into SIGTERM, unless the rank has had one. It is harmless to the other
 * processes of a step, so Slurm may send it to them all. */
#define RF_STOP_SIGNAL SIGWINCH

/* Returns 0 in a child, which goes on as the rank. This process stays, and ends as the rank does.
 * If the rank succeeds, it first creates `success_file`, unless that is NULL. If there can be no
 * child, it returns the error number. */
int rf_forwarder_start(const char *success_file);
