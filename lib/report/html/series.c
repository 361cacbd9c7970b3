/* A series is a world of a job or a candidate of a search. It keeps its colour across the page. */
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/report/html/parts.h"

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

static int by_appearance(const void *left, const void *right)
{
    const struct series *a = left, *b = right;

    return RF_COMPARE(a->first_seen, b->first_seen);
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

void rf_html_choose_colours(struct rf_page *page)
{
    const char *key = rf_json_count(page->report, "worlds") ? "worlds" : "epochs";
    size_t count = rf_json_count(page->report, key);
    struct series *all = rf_allocate(count, sizeof(*all));
    json_object *index_of = json_object_new_object(); /* A search can have thousands of names. */

    for (size_t i = 0; i < count; i++) {
        json_object *item = rf_json_item(page->report, key, i);
        const char *name = rf_html_series_of(item);
        struct series *series;

        if (!json_object_object_get(index_of, name)) {
            rf_json_add_count(index_of, name, page->series_count);
            all[page->series_count++] = (struct series){.name = name, .first_seen = i};
        }
        series = &all[(size_t)rf_json_number(index_of, name)];
        series->last_rung = fmax(series->last_rung, rf_json_number(item, "rung"));
        series->gpu_seconds +=
            fmax(rf_json_number(json_object_object_get(item, "ledger"), "total"), 0);
    }
    json_object_put(index_of);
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
