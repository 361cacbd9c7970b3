#include "lib/records/epochs.h"

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"

enum {
    MOST_SHARES = 256 /* of one item; it bounds the work that a forged record can cause */
};

static int64_t end_of(const struct rf_epoch_record *item)
{
    return item->epoch + item->count;
}

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* The widest comes first, so that an interval within it does not cut it up. */
static int by_epoch(const void *left, const void *right)
{
    const struct rf_epoch_record *a = left, *b = right;

    return a->epoch == b->epoch ? RF_COMPARE(b->count, a->count) : RF_COMPARE(a->epoch, b->epoch);
}

/* Gives the world an empty item for whatever it does not cover yet. */
static void cover(struct rf_world_record *world, const struct rf_epoch_record *epochs, size_t count)
{
    size_t known = world->epoch_count, next = 0;
    int64_t from = 0;

    for (size_t i = 0; i < count; i++) {
        from = from > epochs[i].epoch ? from : epochs[i].epoch;
        while (from < end_of(&epochs[i])) {
            int64_t until = end_of(&epochs[i]);

            while (next < known && end_of(&world->epochs[next]) <= from)
                next++;
            if (next < known && world->epochs[next].epoch <= from) {
                from = end_of(&world->epochs[next]);
                continue;
            }
            until = next < known ? earlier(until, world->epochs[next].epoch) : until;
            *RF_APPEND(world->epochs, world->epoch_count) =
                (struct rf_epoch_record){from, 0, RF_NO_TRAINING, (uint32_t)(until - from)};
            from = until;
        }
    }
    if (known && world->epoch_count > known)
        qsort(world->epochs, world->epoch_count, sizeof(*world->epochs), by_epoch);
}

/* Moves a share of `rest` to `sum`. Samples and steps stay whole. */
static void move_share(struct rf_training_time *sum, struct rf_training_time *rest, double share)
{
    struct rf_training_time part = *rest;

    for (size_t i = 0; i < RF_TRAINING_FIELDS; i++)
        *rf_training_field(&part, i) *= share;
    part.samples = round(part.samples);
    part.steps = round(part.steps);
    for (size_t i = 0; i < RF_TRAINING_FIELDS; i++)
        *rf_training_field(rest, i) -= *rf_training_field(&part, i);
    rf_training_time_add(sum, &part);
}

void rf_world_add_epochs(struct rf_world_record *world, struct rf_epoch_record *epochs,
                         size_t count)
{
    size_t first = 0, counted = 0;

    RF_SORT(epochs, count, by_epoch);
    cover(world, epochs, count);
    for (size_t i = 0; i < count; i++) {
        struct rf_training_time rest = epochs[i].time;
        int64_t from = epochs[i].epoch, end = end_of(&epochs[i]);

        while (end_of(&world->epochs[first]) <= from)
            first++;
        for (size_t j = first; from < end; j++) {
            struct rf_epoch_record *item = &world->epochs[j];
            int64_t until = j + 1 - first < MOST_SHARES ? earlier(end, end_of(item)) : end;

            move_share(&item->time, &rest, (double)(until - from) / (double)(end - from));
            item->rank_count += j >= counted;
            counted = j >= counted ? j + 1 : counted;
            from = until;
        }
    }
}

/* Epochs of several sizes count as the mean size, so that their time by the clock stays right. */
static struct rf_epoch_record merged(const struct rf_epoch_record *epochs, size_t count)
{
    struct rf_epoch_record sum = {epochs->epoch, 0, RF_NO_TRAINING, 0};
    int64_t end = end_of(epochs);
    double clock = 0;

    for (const struct rf_epoch_record *item = epochs; item < epochs + count; item++) {
        struct rf_training_time time = item->time;

        time.unsplit = isnan(time.compute) ? time.seconds : time.unsplit;
        rf_training_time_add(&sum.time, &time);
        sum.epoch = earlier(sum.epoch, item->epoch);
        sum.rank_count = rf_max(sum.rank_count, item->rank_count);
        end = end > end_of(item) ? end : end_of(item);
        clock += time.seconds / item->rank_count;
    }
    sum.count = rf_saturate((uint64_t)(end - sum.epoch));
    if (clock > 0)
        sum.rank_count = (uint32_t)fmax(fmin(round(sum.time.seconds / clock), sum.rank_count), 1);
    return sum;
}

size_t rf_epochs_merge(struct rf_epoch_record *epochs, size_t count, size_t most)
{
    size_t each = (count + most - 1) / most, kept = 0;

    if (count <= most)
        return count;
    for (size_t i = 0; i < count; i += each)
        epochs[kept++] = merged(&epochs[i], count - i < each ? count - i : each);
    return kept;
}
