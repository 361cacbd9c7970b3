#include "lib/launch/tap.h"

#include <stdlib.h>
#include <unistd.h>

#include "lib/node/environment.h"

#define SORTS_VARIABLE "RANKFIT_WORLD_SORTS_OUTPUT"

static bool shares_streams(const struct rf_world *world)
{
    return world->starter != RF_START_DIRECTLY && world->launch.world_size > 1;
}

void rf_world_tap(struct rf_world *world, rf_tap *tap, void *context)
{
    world->tap = tap;
    world->tap_context = context;
    if (shares_streams(world))
        rf_env_set(&world->environment, SORTS_VARIABLE, "1");
}

bool rf_world_is_tapped(const struct rf_world *world, uint32_t index, enum rf_channel channel)
{
    return world->tap && index == 0 &&
           (channel == RF_CHANNEL_OUTPUT ||
            (channel == RF_CHANNEL_ERRORS && !shares_streams(world)));
}

void rf_rank_sort_output(uint32_t rank)
{
    if (getenv(SORTS_VARIABLE))
        dup2(rank ? STDERR_FILENO : STDOUT_FILENO, rank ? STDOUT_FILENO : STDERR_FILENO);
    unsetenv(SORTS_VARIABLE);
}
