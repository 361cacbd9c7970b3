/* The page's section that shows what was planned, granted and used, side by side. */
#include "lib/report/html/parts.h"

enum {
    MOST_BARS = 3
};

static const struct comparison {
    const char *key, *heading;
    struct rf_figure (*figure)(double);
    struct {
        const char *key, *name;
        bool is_measured; /* drawn in colour */
    } bars[MOST_BARS];
} comparisons[] = {
    {"cpus",
     "CPUs",
     rf_figure_number,
     {{"planned", "planned", false}, {"granted", "granted", false}, {"used", "used", true}}},
    {"workers",
     "Workers <small>per rank</small>",
     rf_figure_number,
     {{"planned", "planned", false},
      {"observed", "observed", true},
      {"suggested", "suggested", false}}},
    {"memory",
     "Memory <small>of one node</small>",
     rf_figure_bytes,
     {{"granted_bytes", "granted", false}, {"peak_bytes", "peak", true}}},
};

/* NAN if there is no figure at all. */
static double largest_of(json_object *report, const struct comparison *comparison)
{
    json_object *values = json_object_object_get(report, comparison->key);
    double largest = NAN;

    for (size_t i = 0; i < MOST_BARS && comparison->bars[i].key; i++)
        largest = fmax(largest, rf_json_number(values, comparison->bars[i].key));
    return largest;
}

static void write_comparison(json_object *report, const struct comparison *comparison, FILE *out)
{
    json_object *values = json_object_object_get(report, comparison->key);
    double largest = largest_of(report, comparison);
    /* Under auto, the plan's count only sizes the CPUs. */
    bool is_tuned = values == json_object_object_get(report, "workers") &&
                    rf_json_text_is(json_object_object_get(report, "loader"), "state", "tuned");

    fprintf(out, "<div><h3>%s</h3><dl>", comparison->heading);
    for (size_t i = 0; i < MOST_BARS && comparison->bars[i].key; i++) {
        double value = rf_json_number(values, comparison->bars[i].key);
        bool is_measured = comparison->bars[i].is_measured;

        fprintf(out, "<dt>%s</dt>", is_tuned && i == 0 ? "CPUs" : comparison->bars[i].name);
        if (isnan(value))
            fprintf(out, "<dd class=\"none\">%s</dd>", is_measured ? RF_NOT_MEASURED : "not set");
        else
            fprintf(out, "<dd><i class=\"%s\" style=\"width:%.1f%%\"></i>%s</dd>",
                    is_measured ? "compute" : "idle", 0.65 * rf_html_share(value / largest),
                    comparison->figure(value).text);
    }
    fputs("</dl></div>\n", out);
}

static void write_memory_note(json_object *memory, FILE *out)
{
    double size = rf_json_number(memory, "shm_bytes");

    if (!rf_json_text(memory, "source"))
        return;
    fprintf(out, "<p class=\"note\">The peak is that of %s.",
            rf_json_text_is(memory, "source", "cgroup")
                ? "the job's cgroup, with its files in /dev/shm"
                : "the job's processes");
    if (size > 0)
        fprintf(out, " /dev/shm held up to %s of its %s.",
                rf_figure_bytes(rf_json_number(memory, "shm_peak_bytes")).text,
                rf_figure_bytes(size).text);
    fputs("</p>", out);
}

void rf_html_resources(const struct rf_page *page)
{
    double any = NAN;

    for (size_t i = 0; i < RF_COUNT_OF(comparisons); i++)
        any = fmax(any, largest_of(page->report, &comparisons[i]));
    if (isnan(any))
        return;
    rf_html_section("resources", "CPUs, workers and memory",
                    "What the job was meant to have, what it had, and what it used.", page->out);
    fputs("<div class=\"columns\">", page->out);
    for (size_t i = 0; i < RF_COUNT_OF(comparisons); i++)
        write_comparison(page->report, &comparisons[i], page->out);
    fputs("</div>", page->out);
    write_memory_note(json_object_object_get(page->report, "memory"), page->out);
    fputs("</section>\n", page->out);
}
