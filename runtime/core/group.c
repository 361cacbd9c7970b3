#include "group.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "error.h"

/* Writes the world ranks as "0-3,8,6", cut short with "..." when they do not fit. */
static void write_members(const rankfit_group *group, char *text, size_t capacity)
{
    const size_t room_for_a_run = sizeof(",65535-65535,...");
    const int *ranks = group->world_ranks;
    size_t length = 0;

    for (int first = 0, last = 0; first < group->size; first = ++last) {
        if (capacity - length < room_for_a_run) {
            snprintf(text + length, capacity - length, ",...");
            return;
        }
        while (last + 1 < group->size && ranks[last + 1] == ranks[last] + 1)
            last++;
        length += snprintf(text + length, capacity - length, first ? ",%d" : "%d", ranks[first]);
        if (last > first)
            length += snprintf(text + length, capacity - length, "-%d", ranks[last]);
    }
}

rankfit_group *group_create(struct world *world, const char *name, const int *world_ranks, int size,
                            int rank)
{
    rankfit_group *group = calloc(1, sizeof(*group));
    int *ranks = calloc(size, sizeof(*ranks));
    char members[96];

    if (!group || !ranks) {
        free(group);
        free(ranks);
        return NULL;
    }
    for (int i = 0; i < size; i++)
        ranks[i] = world_ranks ? world_ranks[i] : i;
    group->world = world;
    group->rank = rank;
    group->size = size;
    group->world_ranks = ranks;
    group->alone = size == 1 && world->shortcuts;
    snprintf(group->name, sizeof(group->name), "%s", name);
    write_members(group, members, sizeof(members));
    snprintf(group->label, sizeof(group->label), "group '%s' (world rank%s %s)", group->name,
             size == 1 ? "" : "s", members);
    return group;
}

void group_free(rankfit_group *group)
{
    if (!group)
        return;
    free(group->world_ranks);
    free(group);
}

rankfit_status rankfit_group_set_timeout(rankfit_group *group, double seconds)
{
    nanoseconds timeout;
    rankfit_status status = timeout_from_seconds(seconds, &timeout, thread_failure());

    if (!group)
        return set_error(RANKFIT_ERROR_NOT_MEMBER, "timeout: this rank is outside the group");
    if (!status)
        group->timeout = timeout;
    return status;
}

int rankfit_group_rank(const rankfit_group *group)
{
    return group ? group->rank : NO_RANK;
}

int rankfit_group_size(const rankfit_group *group)
{
    return group ? group->size : 0;
}

int rankfit_group_device(const rankfit_group *group)
{
    return group ? group->world->device : NO_DEVICE;
}

const char *rankfit_group_name(const rankfit_group *group)
{
    return group ? group->name : "";
}

const char *rankfit_group_backend(const rankfit_group *group)
{
    return group ? group->world->backend->name : "";
}

bool rankfit_group_failed(const rankfit_group *group)
{
    return group && group->failed;
}

int rankfit_to_world_rank(const rankfit_group *group, int group_rank)
{
    if (group_rank < 0 || group_rank >= rankfit_group_size(group))
        return NO_RANK;
    return group->world_ranks[group_rank];
}

int rankfit_from_world_rank(const rankfit_group *group, int world_rank)
{
    for (int rank = 0; rank < rankfit_group_size(group); rank++)
        if (group->world_ranks[rank] == world_rank)
            return rank;
    return NO_RANK;
}

rankfit_status rankfit_group_stats(const rankfit_group *group, struct rankfit_stats *stats)
{
    if (!group)
        return set_error(RANKFIT_ERROR_NOT_MEMBER, "statistics: this rank is outside the group");
    if (!stats || stats->size < sizeof(*stats))
        return set_error(RANKFIT_ERROR_ARGUMENT,
                         "statistics: set `size` to sizeof(struct rankfit_stats) first");
    stats->transfers = group->transfers;
    stats->bytes = group->bytes;
    stats->scratch_bytes = group->staging.bytes + group->stop_staging.bytes +
                           group->world->backend->scratch_bytes(group->comm);
    stats->wait_seconds = in_seconds(group->wait_time);
    return RANKFIT_OK;
}
