/* The page's sections on a search's results: the standings, the learning curves, and the metric
 * against each parameter. They are made from the report's "search", which is what results.json
 * holds. Metrics of different rungs never share a parameter's chart, as they do not compare. */
#include "lib/base/allocate.h"
#include "lib/report/html/axis.h"
#include "lib/report/html/parts.h"

enum {
    OPEN_ROWS = 12,
    MOST_ROWS = 200,
    MOST_DRAWN = 300, /* candidates in one chart */
    MOST_PARAMETERS = 32,
    MOST_CHARTED_RUNGS = 4
};

struct candidate {
    json_object *entry;
    struct rf_message label; /* as markup */
    size_t done, colour;
    bool has_won, has_failed;
};

struct search {
    json_object *results;
    bool maximise;
    struct candidate *candidates; /* the best first */
    size_t count, parameter_count;
    json_object *parameters[MOST_PARAMETERS]; /* those that vary */
    struct rf_markup metric, unit;
};

static const char *text_at(json_object *object, const char *key)
{
    return json_object_get_string(json_object_object_get(object, key));
}

static const char *value_of(const struct candidate *candidate, json_object *parameter)
{
    const char *name = rf_json_text(parameter, "name");

    return text_at(json_object_object_get(candidate->entry, "parameters"), name ? name : "");
}

static double metric_of(const struct candidate *candidate, size_t rung)
{
    return rung < candidate->done
               ? json_object_get_double(rf_json_item(candidate->entry, "curve", rung))
               : NAN;
}

static const char *target_of(const struct search *search, size_t rung)
{
    return text_at(rf_json_item(search->results, "rungs", rung), "target");
}

/* The leaders get the colours, in the page's other sections too. */
static void gather(struct rf_page *page, struct search *search)
{
    search->candidates = rf_allocate(search->count, sizeof(*search->candidates));
    for (size_t i = 0; i < search->count; i++) {
        json_object *entry = rf_json_item(search->results, "standings", i);
        const char *name = rf_json_text(entry, "name");

        if (i < RF_SERIES_COLOURS)
            page->coloured[i] = name;
        search->candidates[i] = (struct candidate){
            entry,
            rf_message_of("%s", rf_html_name(rf_json_text(entry, "label")).text),
            rf_min(rf_json_count(entry, "curve"), rf_json_count(search->results, "rungs")),
            rf_min(i, RF_SERIES_COLOURS),
            name && rf_json_text_is(search->results, "winner", name),
            rf_json_text_is(entry, "status", "failed")};
    }
    for (size_t i = 0; i < rf_json_count(search->results, "parameters") &&
                       search->parameter_count < MOST_PARAMETERS;
         i++) {
        json_object *parameter = rf_json_item(search->results, "parameters", i);
        const char *first = value_of(search->candidates, parameter);
        size_t alike = 1;

        while (alike < search->count &&
               rf_span_is(rf_span_of(value_of(&search->candidates[alike], parameter)),
                          first ? first : ""))
            alike++;
        if (alike < search->count)
            search->parameters[search->parameter_count++] = parameter;
    }
}

static void write_table(const struct search *search, size_t from, size_t to, FILE *out)
{
    fprintf(out,
            "<div class=\"wide\"><table><tr><th "
            "class=\"text\">candidate</th><th><bdi>%s</bdi></th><th>%s</th>"
            "<th class=\"text\">status</th>",
            search->metric.text, search->unit.text);
    for (size_t i = 0; i < search->parameter_count; i++)
        rf_html_text("<th><bdi>", rf_json_text(search->parameters[i], "name"), "</bdi></th>", out);
    for (const struct candidate *row = search->candidates + from; row < search->candidates + to;
         row++) {
        fprintf(out,
                "</tr>\n<tr><td class=\"text\"><i "
                "class=\"c%zu\"></i><bdi>%s</bdi></td><td>%s</td><td>%s</td>",
                row->colour, row->label.text,
                row->done ? rf_message_of("%.5g", metric_of(row, row->done - 1)).text : "",
                row->done ? rf_html_name(target_of(search, row->done - 1)).text : "");
        fprintf(out, "<td class=\"text\" title=\"%s\">%s</td>",
                rf_html_name(rf_json_text(row->entry, "reason")).text,
                row->has_won ? "<b>winner</b>"
                             : rf_html_name(rf_json_text(row->entry, "status")).text);
        for (size_t i = 0; i < search->parameter_count; i++)
            fprintf(out, "<td><bdi>%s</bdi></td>",
                    rf_html_name(value_of(row, search->parameters[i])).text);
    }
    fputs("</tr></table></div>", out);
}

static void write_standings(const struct search *search, FILE *out)
{
    size_t shown = rf_min(search->count, MOST_ROWS);

    fprintf(out,
            "<section id=\"standings\"><h2>Results</h2><p class=\"note\">Status: <b>%s</b>. %zu "
            "candidate%s, by how far "
            "each got, and then by the %s <bdi>%s</bdi>.</p>\n",
            rf_html_name(rf_json_text(search->results, "status")).text, search->count,
            rf_plural(search->count), search->maximise ? "highest" : "lowest", search->metric.text);
    write_table(search, 0, rf_min(shown, OPEN_ROWS), out);
    if (shown > OPEN_ROWS) {
        fprintf(out, "<details><summary>The next %zu</summary>", shown - OPEN_ROWS);
        write_table(search, OPEN_ROWS, shown, out);
        fputs("</details>", out);
    }
    fputs("</section>\n", out);
}

static size_t count_ended(const struct search *search, size_t rung)
{
    size_t count = 0;

    for (size_t i = 0; i < search->count; i++)
        count += search->candidates[i].done + search->candidates[i].has_failed > rung;
    return count;
}

/* A chart of many has the best, and an even selection of the rest. */
static bool is_drawn(const struct search *search, size_t index, size_t rung, size_t among)
{
    const struct candidate *candidate = &search->candidates[index];

    return candidate->done + candidate->has_failed > rung &&
           (index < OPEN_ROWS || index % rf_divide_up(among, MOST_DRAWN) == 0);
}

/* Begins a chart of the metrics in these rungs, and returns its upright axis. */
static struct rf_axis begin_chart(const struct search *search, size_t first_rung, size_t end,
                                  FILE *out)
{
    double *values = NULL;
    struct rf_axis axis;
    size_t count = 0;

    for (size_t i = 0; i < search->count; i++)
        for (size_t rung = first_rung; rung < end && rung < search->candidates[i].done; rung++)
            *RF_APPEND(values, count) = metric_of(&search->candidates[i], rung);
    axis = rf_axis_of_metric(values, count, search->maximise);
    free(values);
    fputs("<figure class=\"chart\"><div class=\"area\">", out);
    rf_axis_write(&axis, "bottom", out);
    return axis;
}

static void end_chart(const struct rf_axis *x, const struct rf_axis *y, const char *name, FILE *out)
{
    fputs("</div><div class=\"axis\">", out);
    rf_axis_write(x, "left", out);
    fprintf(out, "</div><figcaption><bdi>%s</bdi><small>%s%s</small></figcaption></figure>\n", name,
            x->is_log && !x->level_count ? " · log scale" : "",
            y->is_log ? " · the metric has a log scale" : "");
}

/* What has failed or is off the scale lies at the worse edge. */
static double top_of(const struct search *search, const struct rf_axis *y, double metric)
{
    return isnan(rf_axis_place(y, metric)) ? (search->maximise ? 97 : 3)
                                           : 100 - rf_axis_place(y, metric);
}

static void write_dot(const struct search *search, const struct candidate *candidate, size_t rung,
                      double left, const struct rf_axis *y, FILE *out)
{
    double metric = metric_of(candidate, rung);
    const char *kind = isnan(rf_axis_place(y, metric)) ? " beyond"
                       : candidate->has_won            ? " won"
                                                       : "";

    if (!isnan(left))
        fprintf(
            out, "<i class=\"dot c%zu%s\" style=\"left:%.1f%%;top:%.1f%%\" title=\"%s: %s\"></i>\n",
            candidate->colour, isnan(metric) ? " failed" : kind, left, top_of(search, y, metric),
            candidate->label.text, isnan(metric) ? "failed" : rf_message_of("%.5g", metric).text);
}

static void end_section(const struct search *search, FILE *out)
{
    fputs("<ul class=\"keys marks\"><li><i class=\"dot c8 won\"></i>winner</li><li><i class=\"dot "
          "failed\"></i>failed</li>"
          "<li><i class=\"dot c8 beyond\"></i>off the scale</li><li>The colours are the "
          "table's.</li>",
          out);
    if (search->count > MOST_DRAWN)
        fprintf(out, "<li>A chart has the best, and an even selection of up to %d more.</li>",
                MOST_DRAWN);
    fputs("</ul></section>\n", out);
}

static void write_curves(const struct search *search, size_t rungs, FILE *out)
{
    const char **targets = rf_allocate(rungs, sizeof(*targets));
    struct rf_axis x, y;

    for (size_t rung = 0; rung < rungs; rung++)
        targets[rung] = target_of(search, rung);
    x = rf_axis_of_texts(targets, rungs, NULL);
    fprintf(out,
            "<section id=\"curves\"><h2>Learning curves</h2><p class=\"note\">Each candidate's "
            "<bdi>%s</bdi> at the rungs that it reached.</p>\n",
            search->metric.text);
    y = begin_chart(search, 0, rungs, out);
    fputs("<svg viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\" role=\"img\" "
          "aria-label=\"Learning curves; results.csv has the figures\">\n",
          out);
    for (size_t i = search->count; i-- > 0;) {
        const struct candidate *candidate = &search->candidates[i];

        if (!candidate->done || !is_drawn(search, i, 0, search->count))
            continue;
        fprintf(out, "<path class=\"c%zu\" d=\"M", candidate->colour);
        for (size_t rung = 0; rung < candidate->done; rung++)
            fprintf(out, " %.1f %.1f", fmax(rf_axis_place_text(&x, targets[rung]), 0),
                    top_of(search, &y, metric_of(candidate, rung)));
        fprintf(out, "\"><title>%s</title></path>\n", candidate->label.text);
    }
    fputs("</svg>", out);
    for (size_t i = search->count; i-- > 0;)
        for (size_t rung = 0; rung < rungs && is_drawn(search, i, rung, search->count); rung++)
            if (rung + 1 >= search->candidates[i].done)
                write_dot(search, &search->candidates[i], rung,
                          rf_axis_place_text(&x, targets[rung]), &y, out);
    end_chart(&x, &y, search->unit.text, out);
    end_section(search, out);
    free(targets);
}

static void write_parameter(const struct search *search, json_object *parameter, size_t rung,
                            FILE *out)
{
    const char **values = rf_allocate(search->count, sizeof(*values));
    struct rf_axis x, y = begin_chart(search, rung, rung + 1, out);
    size_t among = count_ended(search, rung);
    double shift = 0;

    for (size_t i = 0; i < search->count; i++)
        values[i] = value_of(&search->candidates[i], parameter);
    x = rf_axis_of_texts(values, search->count, rf_json_text(parameter, "scale"));
    for (size_t i = search->count; i-- > 0;) {
        double left = rf_axis_place_text(&x, values[i]);

        if (!is_drawn(search, i, rung, among))
            continue;
        /* The dots of one level are spread out, so that they do not hide each other. */
        shift = remainder(shift + 0.618, 1);
        if (x.level_count)
            left += shift * 40 / (double)x.level_count;
        write_dot(search, &search->candidates[i], rung, left, &y, out);
    }
    end_chart(&x, &y, rf_html_name(rf_json_text(parameter, "name")).text, out);
    free(values);
}

static void write_parameters(const struct search *search, FILE *out)
{
    rf_html_section("parameters", "Parameters",
                    "The metric against each parameter, among the candidates of one rung. The "
                    "first has them all.",
                    out);
    for (size_t rung = 0; rung < MOST_CHARTED_RUNGS && count_ended(search, rung) > (rung > 0);
         rung++) {
        fprintf(out, "<details%s><summary><bdi>%s</bdi> at %s %s</summary><div class=\"charts\">",
                rung ? "" : " open", search->metric.text, search->unit.text,
                rf_html_name(target_of(search, rung)).text);
        for (size_t i = 0; i < search->parameter_count; i++)
            write_parameter(search, search->parameters[i], rung, out);
        fputs("</div></details>", out);
    }
    end_section(search, out);
}

void rf_html_search(struct rf_page *page)
{
    json_object *results = json_object_object_get(page->report, "search");
    json_object *objective = json_object_object_get(results, "objective");
    struct search search = {.results = results,
                            .maximise = rf_json_text_is(objective, "mode", "max"),
                            .count = rf_json_count(results, "standings"),
                            .metric = rf_html_name(rf_json_text(objective, "metric")),
                            .unit = rf_html_name(rf_json_text(results, "unit"))};

    if (!search.count)
        return;
    gather(page, &search);
    write_standings(&search, page->out);
    if (search.candidates->done && rf_json_count(results, "rungs") > 1)
        write_curves(&search, rf_json_count(results, "rungs"), page->out);
    if (search.candidates->done && search.parameter_count)
        write_parameters(&search, page->out);
    free(search.candidates);
}
