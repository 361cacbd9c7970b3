#include "lib/records/pauses.h"

#include <math.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"

void rf_pauses_add(struct rf_pauses *pauses, struct rf_pause pause)
{
    if (!(pause.until > pause.from && pause.seconds > 0))
        return;
    pause.seconds = fmin(pause.seconds, pause.until - pause.from);
    *RF_APPEND(pauses->items, pauses->count) = pause;
}

static double part_between(const struct rf_pause *pause, double from, double until)
{
    return pause->seconds * fmax(fmin(until, pause->until) - fmax(from, pause->from), 0) /
           (pause->until - pause->from);
}

static int by_start(const void *left, const void *right)
{
    const struct rf_pause *a = left, *b = right;

    return RF_COMPARE(a->from, b->from);
}

void rf_pauses_join(struct rf_pauses *pauses)
{
    size_t kept = 0;

    RF_SORT(pauses->items, pauses->count, by_start);
    for (size_t i = 0; i < pauses->count; i++) {
        struct rf_pause next = pauses->items[i], *last = kept ? &pauses->items[kept - 1] : NULL;

        if (!last || next.from > last->until) {
            pauses->items[kept++] = next;
            continue;
        }
        last->seconds += part_between(&next, last->until, INFINITY);
        last->until = fmax(last->until, next.until);
    }
    pauses->count = kept;
}

double rf_paused_between(const struct rf_pauses *pauses, double from, double until)
{
    size_t low = 0, high = pauses->count;
    double seconds = 0;

    if (!(until > from))
        return 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (pauses->items[middle].until <= from)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < pauses->count && pauses->items[low].from < until; low++)
        seconds += part_between(&pauses->items[low], from, until);
    return seconds;
}
