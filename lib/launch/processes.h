/* Starting a world's processes, and getting signals to its ranks. */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "lib/launch/worlds.h"

/* What `rankfit run` changed for itself, and gives back to its children. */
struct rf_inheritance {
    sigset_t signal_mask;
    struct rlimit open_files;
};

bool rf_world_start(struct rf_world *world, const struct rf_inheritance *inheritance,
                    struct rf_message *error);
/* Reaches each rank's forwarder. If the ranks are not up yet, it ends their start. */
void rf_world_signal(const struct rf_world *world, int signal_number);
bool rf_world_is_up(const struct rf_world *world);
bool rf_world_is_running(const struct rf_world *world);
