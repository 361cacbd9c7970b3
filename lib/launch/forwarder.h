/* The process that stands for a rank: it forwards the rank's signals, and tells how the rank ends.
 *
 * With cgroups, Slurm signals a task alone, and elsewhere all of its descendants. `rankfit run`
 * signals the forwarder alone. Whoever sends a signal, the trainer gets it once, also behind a
 * wrapper script. If that wrapper dies of it, the rank lasts until the trainer has ended. */
#pragma once

#include "lib/launch/kept_rank.h"
#include "lib/launch/rank_event.h"
#include "lib/node/monitor_client.h"

/* This names a folder in which each rank that succeeds leaves a file, with its number for a name.
 * Unlike an event, that outlasts the death of the process that started the world. */
#define RF_SUCCESSES_VARIABLE "RANKFIT_WORLD_SUCCESSES"
/* This file is there too if such a rank had been asked to stop. */
#define RF_SIGNALLED "signalled"

/* Returns true in a child, which goes on as the rank. The parent stays, and ends as that does.
 * With `kept`, the rank may be a fork of its snapshot instead, and the parent may run the next try.
 */
bool rf_forwarder_start(uint32_t rank, uint32_t local_rank, bool is_step,
                        struct rf_monitor *monitor, struct rf_kept_rank *kept,
                        struct rf_message *error);
/* The child calls this if it cannot start the rank's command, to tell its world why. */
void rf_forwarder_cannot_start(const struct rf_message *error);
