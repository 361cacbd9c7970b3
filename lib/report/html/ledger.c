/* The page shows where the GPU time went for the job, its steady state, its rungs and worlds. */
#include "lib/report/html/parts.h"

#define LEAST_DRAWN 0.0005 /* of a bar */

enum {
    OPEN_WORLDS = 8, /* more are folded away */
    MOST_ROWS = 300
};

static double share_of(json_object *ledger, size_t part)
{
    return rf_json_number(ledger, rf_ledger_parts[part].key) / rf_json_number(ledger, "total");
}

void rf_html_ledger_parts(json_object *ledger, FILE *out)
{
    for (size_t i = 0; i < RF_LEDGER_PARTS; i++) {
        double share = share_of(ledger, i);

        if (share >= LEAST_DRAWN)
            fprintf(out, "<i class=\"%s\" style=\"flex:%.2f\" title=\"%s: %s\"></i>",
                    rf_ledger_parts[i].key, rf_html_share(share), rf_ledger_parts[i].name,
                    rf_figure_percent(share).text);
    }
}

void rf_html_ledger_keys(const struct rf_page *page)
{
    bool is_drawn[RF_LEDGER_PARTS] = {0};

    for (size_t i = 0; i < rf_json_count(page->report, "epochs"); i++) {
        json_object *epoch = rf_json_item(page->report, "epochs", i);

        for (size_t j = 0; j < RF_LEDGER_PARTS; j++)
            is_drawn[j] |= share_of(json_object_object_get(epoch, "ledger"), j) >= LEAST_DRAWN;
    }
    fputs("<ul class=\"keys\">", page->out);
    for (size_t i = 0; i < RF_LEDGER_PARTS; i++)
        if (is_drawn[i])
            fprintf(page->out, "<li><i class=\"%s\"></i>%s</li>", rf_ledger_parts[i].key,
                    rf_ledger_parts[i].name);
    fputs("</ul>", page->out);
}

void rf_html_ledger_row(json_object *item, FILE *out)
{
    json_object *ledger = json_object_object_get(item, "ledger");
    double total = rf_json_number(ledger, "total"), duty = rf_json_number(item, "duty");

    fputs("<span class=\"bar\">", out);
    rf_html_ledger_parts(ledger, out);
    fprintf(out, "</span><span>%s</span><span class=\"%s\">%s</span></div>\n",
            rf_figure_gpu_time(total, total).text, isnan(duty) ? "none" : "duty",
            rf_figure_percent(duty).text);
}

void rf_html_account(json_object *ledger, const char *heading, const char *explanation,
                     bool is_of_epochs, FILE *out)
{
    double total = rf_json_number(ledger, "total");

    fprintf(out, "<div class=\"account\"><h3>%s <small>%s</small></h3>", heading, explanation);
    if (!(total > 0)) {
        fputs("<p class=\"none\">" RF_NOT_MEASURED "</p></div>\n", out);
        return;
    }
    fputs("<div class=\"bar\">", out);
    rf_html_ledger_parts(ledger, out);
    fputs("</div><table>", out);
    for (size_t i = 0; i < RF_LEDGER_PARTS; i++) {
        double seconds = rf_json_number(ledger, rf_ledger_parts[i].key);

        if (is_of_epochs && rf_ledger_parts[i].is_outside_epochs && !(seconds > 0))
            continue;
        fprintf(out, "<tr><th scope=\"row\"><i class=\"%s\"></i>%s</th>", rf_ledger_parts[i].key,
                rf_ledger_parts[i].name);
        if (isnan(seconds))
            fputs("<td colspan=\"2\" class=\"none\">" RF_NOT_MEASURED "</td></tr>", out);
        else
            fprintf(out, "<td>%s</td><td>%s</td></tr>", rf_figure_gpu_time(seconds, total).text,
                    rf_figure_percent(seconds / total).text);
    }
    fprintf(out, "<tr class=\"sum\"><th scope=\"row\">total</th><td>%s</td><td></td></tr>",
            rf_figure_gpu_time(total, total).text);
    fputs("</table></div>\n", out);
}

static void begin_rows(const char *heading, FILE *out)
{
    fprintf(out,
            "<div class=\"row heads\"><span>%s</span><span></span><span>GPU time</span>"
            "<span>duty</span></div>\n",
            heading);
}

static void write_rungs(json_object *report, FILE *out)
{
    size_t count = rf_json_count(report, "rungs");

    if (count)
        begin_rows("By rung", out);
    for (size_t i = 0; i < count && i < MOST_ROWS; i++) {
        json_object *rung = rf_json_item(report, "rungs", i);

        fprintf(out, "<div class=\"row\"><span>rung %zu <small>up to %s</small></span>", i + 1,
                rf_figure_number(rf_json_number(rung, "target")).text);
        rf_html_ledger_row(rung, out);
    }
}

static void write_world(const struct rf_page *page, json_object *world)
{
    const char *series = rf_html_series_of(world);
    const char *diagnosis = rf_diagnosis_title(rf_json_text(world, "diagnosis"));
    double rung = rf_json_number(world, "rung"), size = rf_json_number(world, "world_size");
    FILE *out = page->out;

    fprintf(out, "<div class=\"row\"><span><i class=\"c%zu\"></i><bdi>%s</bdi> <small>",
            rf_html_colour_of(page, series), rf_html_name(series).text);
    if (!isnan(rung))
        fprintf(out, "rung %s · ", rf_figure_number(rung).text);
    if (size > 0)
        fprintf(out, "%s rank%s", rf_figure_number(size).text, size == 1 ? "" : "s");
    if (diagnosis)
        fprintf(out, " · %s", diagnosis);
    fputs("</small></span>", out);
    rf_html_ledger_row(world, out);
}

static void write_worlds(const struct rf_page *page)
{
    size_t count = rf_json_count(page->report, "worlds");
    size_t first = count > MOST_ROWS ? count - MOST_ROWS : 0; /* a search's last matter most */

    if (count < 2)
        return;
    if (first)
        fprintf(page->out, "<details><summary>The last %d of %zu worlds</summary>", MOST_ROWS,
                count);
    else if (count > OPEN_WORLDS)
        fprintf(page->out, "<details><summary>Each of the %zu worlds</summary>", count);
    begin_rows("By world", page->out);
    for (size_t i = first; i < count; i++)
        write_world(page, rf_json_item(page->report, "worlds", i));
    if (count > OPEN_WORLDS)
        fputs("</details>", page->out);
}

void rf_html_ledger(const struct rf_page *page)
{
    json_object *whole = json_object_object_get(page->report, "ledger");
    bool is_log = rf_json_text_is(page->report, "kind", "log");
    FILE *out = page->out;

    rf_html_section("ledger", "Where the GPU time went", "Each second of each GPU counts once.",
                    out);
    fputs("<div class=\"columns\">", out);
    if (is_log) {
        rf_html_account(whole, "The log", "its epochs", true, out);
    } else {
        rf_html_account(whole, "Whole job", "all the time that GPUs were held", false, out);
        rf_html_account(json_object_object_get(page->report, "steady_ledger"), "Steady state",
                        "the epochs alone", true, out);
    }
    fputs("</div>", out);
    write_rungs(page->report, out);
    write_worlds(page);
    fputs("</section>\n", out);
}
