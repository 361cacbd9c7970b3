#include "lib/report/verdict/worlds.h"

#include <string.h>

#define CLOCKS_DIFFER 1.0 /* seconds */

double rf_missing_ranks(const struct rf_world_record *world)
{
    uint32_t size = world->ranks[0].world_size;

    return size > RF_MAX_RANKS || size <= world->rank_count ? 0
                                                            : (double)(size - world->rank_count);
}

bool rf_world_has_trained(const struct rf_world_record *world)
{
    for (size_t i = 0; i < world->rank_count; i++)
        if (world->ranks[i].trained.seconds > 0)
            return true;
    return false;
}

bool rf_world_has_last_word(const struct rf_records *records, const struct rf_world_record *world)
{
    double end = rf_world_end(world);

    if (world->rung != RF_UNSET ||
        (records->allocation_count > 1 &&
         world->start < records->allocations[records->allocation_count - 1].start - CLOCKS_DIFFER))
        return false;
    /* The worlds of one `rankfit run` are trainings of their own, and have different names. */
    for (size_t i = records->world_count; i-- > 0;) {
        const struct rf_world_record *other = &records->worlds[i];

        if (other != world && other->start > world->start && other->start > end - CLOCKS_DIFFER &&
            strcmp(other->series, world->series) == 0 && rf_world_has_trained(other))
            return false;
    }
    return true;
}
