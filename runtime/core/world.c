/* rankfit_init() reads the environment, loads a backend and connects the group of all ranks.
 * rankfit_finalize() closes that group and all that were made from it. */
#include <stdlib.h>

#include "checks.h"
#include "engine.h"
#include "launch.h"
#include "memory.h"
#include "modules.h"
#include "staging.h"

const char *rankfit_version(void)
{
    return RANKFIT_VERSION;
}

/* Checking calls and going without shortcuts both add messages, so each has to be on for all ranks
 * or none. */
static rankfit_status share_modes(rankfit_group *everyone)
{
    struct world *world = everyone->world;
    int32_t wanted[] = {world->check_calls, !world->shortcuts};
    int32_t agreed[] = {wanted[0], wanted[1]};
    struct call call = {
        .kind = CALL_ALL_REDUCE,
        .dtype = RANKFIT_INT32,
        .op = RANKFIT_MAX,
        .input = wanted,
        .output = agreed,
        .input_count = 2,
        .output_count = 2,
    };
    rankfit_status status = everyone->alone ? RANKFIT_OK : run_on_host_buffers(everyone, &call);

    world->check_calls = agreed[0];
    world->shortcuts = !agreed[1];
    return status;
}

static rankfit_status join(const struct launch *launch, const struct backend *backend,
                           rankfit_group **joined)
{
    struct world *world = calloc(1, sizeof(*world));
    rankfit_status status;

    if (!world)
        return set_error(RANKFIT_ERROR_MEMORY, "out of memory");
    world->backend = backend;
    world->check_calls = launch->check_calls;
    world->shortcuts = launch->shortcuts;
    world->everyone = group_create(world, "world", NULL, launch->size, launch->rank);
    status = world->everyone ? engine_connect(world->everyone, launch)
                             : set_error(RANKFIT_ERROR_MEMORY, "out of memory");
    if (status) {
        group_free(world->everyone);
        free(world);
        return status;
    }
    status = share_modes(world->everyone);
    if (status)
        rankfit_finalize(world->everyone);
    else
        *joined = world->everyone;
    return status;
}

rankfit_status rankfit_init(const struct rankfit_options *options, rankfit_group **world)
{
    const struct backend *backend = NULL;
    struct launch launch;
    rankfit_status status;

    if (!world)
        return set_error(RANKFIT_ERROR_ARGUMENT, "rankfit_init: `world` is NULL");
    *world = NULL;
    if (engine_forked())
        return set_error(RANKFIT_ERROR_SETUP, "a forked child of a rank cannot join a world, as "
                                              "CUDA and MPI do not survive a fork; spawn it");
    status = launch_read(options, &launch, thread_failure());
    if (!status)
        status = load_backend(launch.backend, &backend);
    if (status)
        return status;
    status = join(&launch, backend, world);
    if (status)
        return set_error(status, "joining group 'world' as rank %d of %d: %s", launch.rank,
                         launch.size, rankfit_last_error());
    return RANKFIT_OK;
}

static void close_group(rankfit_group *group)
{
    engine_close(group);
    rankfit_wait(group->stop_work); /* it has ended, and this frees it */
    staging_free(group, &group->stop_staging);
    staging_free(group, &group->staging);
    if (group->second_stream)
        memory_of(group).functions->destroy_stream(group->world->device, group->second_stream);
    group_free(group);
}

void rankfit_finalize(rankfit_group *world)
{
    struct world *shared = world ? world->world : NULL;
    rankfit_group *group;

    if (!shared || engine_forked())
        return;
    /* Newest first is the same order on every rank, so no two wait for each other. */
    while ((group = engine_newest_group(shared)))
        close_group(group);
    free(shared);
}

void rankfit_group_destroy(rankfit_group *group)
{
    if (!group || engine_forked())
        return;
    if (group == group->world->everyone) {
        rankfit_finalize(group);
        return;
    }
    close_group(group);
}
