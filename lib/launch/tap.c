#include "lib/launch/tap.h"

#include <fcntl.h>
#include <stdlib.h>
#include <termios.h>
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
    /* A live display would print its lines again and again, and a pager would wait for a key. */
    rf_env_set(&world->environment, "TERM", "dumb");
    rf_env_set(&world->environment, "PAGER", "cat");
    rf_env_set(&world->environment, "GIT_PAGER", "cat");
    if (world->starter == RF_START_BY_SRUN)
        rf_env_set(&world->environment, "SLURM_UNBUFFEREDIO", "1");
    if (shares_streams(world))
        rf_env_set(&world->environment, SORTS_VARIABLE, "1");
}

bool rf_world_is_tapped(const struct rf_world *world, uint32_t index, enum rf_channel channel)
{
    return world->tap && index == 0 &&
           (channel == RF_CHANNEL_OUTPUT ||
            (channel == RF_CHANNEL_ERRORS && !shares_streams(world)));
}

int rf_terminal_pipe(int ends[2])
{
    struct termios mode;

    ends[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (ends[0] < 0)
        return -1;
    if (unlockpt(ends[0]) == 0 && tcgetattr(ends[0], &mode) == 0) {
        cfmakeraw(&mode);
        tcsetattr(ends[0], TCSANOW, &mode);
        ends[1] = open(ptsname(ends[0]), O_WRONLY | O_NOCTTY | O_CLOEXEC);
        if (ends[1] >= 0)
            return 0;
    }
    close(ends[0]);
    return -1;
}

void rf_rank_sort_output(uint32_t rank)
{
    if (getenv(SORTS_VARIABLE))
        dup2(rank ? STDERR_FILENO : STDOUT_FILENO, rank ? STDOUT_FILENO : STDERR_FILENO);
    unsetenv(SORTS_VARIABLE);
}
