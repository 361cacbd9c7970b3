#pragma once

#include <sys/resource.h>

#include "lib/launch/worlds.h"

/* The one signal that the supervisor does not pass on: it kills the ranks. */
#define RF_KILL_RANKS_SIGNAL SIGALRM

/* Runs the worlds side by side until all have ended, and returns the exit status. Signals go on to
 * the ranks. A rank that fails ends its own world and no other. `open_files` is the limit that
 * they get. */
int rf_supervise(struct rf_world *worlds, uint32_t count, const struct rlimit *open_files);
