#include "lib/records/neighbours.h"

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"

struct change {
    uint32_t gpu;
    double time;
    int ranks;
    struct rf_rank_record *rank;
};

static int by_gpu_and_time(const void *left, const void *right)
{
    const struct change *a = left, *b = right;

    return a->gpu != b->gpu ? RF_COMPARE(a->gpu, b->gpu) : RF_COMPARE(a->time, b->time);
}

void rf_records_count_neighbours(struct rf_records *records)
{
    struct change *changes = NULL;
    size_t count = 0;
    double owed = 0; /* the GPU-seconds of a rank that had been there all along */
    int present = 0;

    for (size_t i = 0; i < records->world_count; i++) {
        const struct rf_world_record *world = &records->worlds[i];
        struct rf_rank_record *rank = world->ranks;

        if (world->shared_gpu && world->rank_count == 1 && rank->end > rank->start) {
            *RF_APPEND(changes, count) = (struct change){world->shared_gpu, rank->start, 1, rank};
            *RF_APPEND(changes, count) = (struct change){world->shared_gpu, rank->end, -1, rank};
        }
    }
    RF_SORT(changes, count, by_gpu_and_time);
    for (size_t i = 0; i < count; i++) {
        struct rf_rank_record *rank = changes[i].rank;

        owed += present ? (changes[i].time - changes[i - 1].time) / present : 0;
        present += changes[i].ranks;
        /* While the rank is there, its member holds what was owed at its start. */
        rank->neighbours =
            changes[i].ranks > 0
                ? owed
                : (rank->end - rank->start) / fmax(owed - rank->neighbours, 1e-9) - 1;
    }
    free(changes);
}
