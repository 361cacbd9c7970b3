#include "lib/records/pauses.h"

#include <math.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"

void rf_pauses_add(struct rf_pauses *pauses, double start, double end)
{
    if (end > start)
        *RF_APPEND(pauses->items, pauses->count) = (struct rf_pause){start, end, 0};
}

static int by_start(const void *left, const void *right)
{
    const struct rf_pause *a = left, *b = right;

    return RF_COMPARE(a->start, b->start);
}

void rf_pauses_join(struct rf_pauses *pauses)
{
    size_t kept = 0;

    RF_SORT(pauses->items, pauses->count, by_start);
    for (size_t i = 0; i < pauses->count; i++) {
        struct rf_pause *last = kept ? &pauses->items[kept - 1] : NULL, next = pauses->items[i];

        if (last && next.start <= last->end) {
            last->end = fmax(last->end, next.end);
            continue;
        }
        next.earlier = last ? last->earlier + last->end - last->start : 0;
        pauses->items[kept++] = next;
    }
    pauses->count = kept;
}

static double paused_before(const struct rf_pauses *pauses, double time)
{
    size_t low = 0, high = pauses->count;
    const struct rf_pause *last;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (pauses->items[middle].start < time)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return 0;
    last = &pauses->items[low - 1];
    return last->earlier + fmin(last->end, time) - last->start;
}

double rf_pauses_within(const struct rf_pauses *pauses, double from, double until)
{
    return until > from ? fmax(paused_before(pauses, until) - paused_before(pauses, from), 0) : 0;
}
