/* A series is a world of a job or a candidate of a search. It keeps its colour across the page. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/report/html_parts.h"

struct series {
    const char *name;
    size_t first_seen;
    double last_rung, gpu_seconds;
};

const char *rf_html_series_of(json_object *item)
{
    const char *series = rf_json_text(item, "series");

    return series ? series : "";
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct series *)left)->name, ((const struct series *)right)->name);
}

static int by_appearance(const void *left, const void *right)
{
    const struct series *a = left, *b = right;

    return (a->first_seen > b->first_seen) - (a->first_seen < b->first_seen);
}

static int by_weight(const void *left, const void *right)
{
    const struct series *a = left, *b = right;

    if (a->last_rung != b->last_rung)
        return a->last_rung > b->last_rung ? -1 : 1;
    if (a->gpu_seconds != b->gpu_seconds)
        return a->gpu_seconds > b->gpu_seconds ? -1 : 1;
    return by_appearance(left, right);
}

/* Returns the new count. */
static size_t join_namesakes(struct series *all, size_t count)
{
    size_t kept = 0;

    qsort(all, count, sizeof(*all), by_name);
    for (size_t i = 0; i < count; i++) {
        struct series *last = kept ? &all[kept - 1] : NULL;

        if (!last || by_name(last, &all[i]) != 0) {
            all[kept++] = all[i];
            continue;
        }
        last->last_rung = fmax(last->last_rung, all[i].last_rung);
        last->gpu_seconds += all[i].gpu_seconds;
        if (all[i].first_seen < last->first_seen)
            last->first_seen = all[i].first_seen;
    }
    return kept;
}

void rf_html_choose_colours(struct rf_page *page)
{
    const char *key = rf_json_count(page->report, "worlds") ? "worlds" : "epochs";
    size_t count = rf_json_count(page->report, key);
    struct series *all = rf_allocate(count + 1, sizeof(*all));

    for (size_t i = 0; i < count; i++) {
        json_object *item = rf_json_item(page->report, key, i);

        all[i] = (struct series){
            rf_html_series_of(item), i, fmax(rf_json_number(item, "rung"), 0),
            fmax(rf_json_number(json_object_object_get(item, "ledger"), "total"), 0)};
    }
    page->series_count = join_namesakes(all, count);
    qsort(all, page->series_count, sizeof(*all), by_weight);
    count = page->series_count < RF_SERIES_COLOURS ? page->series_count : RF_SERIES_COLOURS;
    qsort(all, count, sizeof(*all), by_appearance);
    for (size_t i = 0; i < count; i++)
        page->coloured[i] = all[i].name;
    free(all);
}

size_t rf_html_colour_of(const struct rf_page *page, const char *series)
{
    for (size_t i = 0; i < RF_SERIES_COLOURS && page->coloured[i]; i++)
        if (strcmp(page->coloured[i], series) == 0)
            return i;
    return RF_SERIES_COLOURS;
}

void rf_html_series_keys(const struct rf_page *page)
{
    for (size_t i = 0; i < RF_SERIES_COLOURS && page->coloured[i]; i++)
        if (*page->coloured[i])
            fprintf(page->out, "<li><i class=\"c%zu\"></i><bdi>%s</bdi></li>", i,
                    rf_html_name(page->coloured[i]).text);
    if (page->series_count > RF_SERIES_COLOURS)
        fprintf(page->out, "<li><i class=\"c%d\"></i>%zu more</li>", RF_SERIES_COLOURS,
                page->series_count - RF_SERIES_COLOURS);
}
