#include "lib/report/html/page.h"

#include <time.h>

#include "lib/report/html/parts.h"

static void write_amount(json_object *report, const char *key, const char *thing, FILE *out)
{
    double count = rf_json_number(report, key);

    if (count > 0)
        fprintf(out, "<li><b>%s</b> %s%s</li>", rf_figure_number(count).text, thing,
                count == 1 ? "" : "s");
}

static void write_times(json_object *report, FILE *out)
{
    double start = rf_json_number(report, "start"), seconds = rf_json_number(report, "seconds");
    double paused = rf_json_number(report, "paused_seconds");
    time_t when = start > 0 && start < 1e11 ? (time_t)start : 0;
    struct tm parts;
    char date[64];

    if (seconds >= 0)
        fprintf(out, "<li><b>%s</b></li>", rf_figure_seconds(seconds).text);
    if (paused > 0)
        fprintf(out, "<li><b>%s</b> suspended</li>", rf_figure_seconds(paused).text);
    if (when && localtime_r(&when, &parts) && strftime(date, sizeof(date), "%F %R %Z", &parts))
        fprintf(out, "<li>from %s</li>", rf_html_name(date).text);
}

static void write_work(json_object *report, FILE *out)
{
    double steps = rf_json_number(report, "steps"), energy = rf_json_number(report, "energy_kwh");

    if (steps > 0)
        fprintf(out, "<li><b>%s</b> step%s of <b>%s</b></li>", rf_figure_number(steps).text,
                steps == 1 ? "" : "s",
                rf_figure_step_time(rf_json_number(report, "step_seconds")).text);
    if (energy > 0)
        fprintf(out, "<li><b>%s</b> on the GPUs</li>", rf_figure_energy(energy).text);
}

static void write_header(json_object *report, const char *title, FILE *out)
{
    fputs("<header><p class=\"brand\">rankfit report</p>", out);
    rf_html_text("<h1><bdi>", title, "</bdi></h1><ul class=\"facts\">", out);
    rf_html_text("<li class=\"state\">", rf_report_state_text(report), "</li>", out);
    write_amount(report, "gpus", "GPU", out);
    write_amount(report, "nodes", "node", out);
    write_times(report, out);
    write_work(report, out);
    rf_html_text("<li>user <bdi>", rf_json_text(report, "user"), "</bdi></li>", out);
    rf_html_text("<li>partition <bdi>", rf_json_text(report, "partition"), "</bdi></li>", out);
    rf_html_text("<li>cluster <bdi>", rf_json_text(report, "cluster"), "</bdi></li>", out);
    fputs("</ul></header>\n", out);
}

static void write_footer(json_object *report, FILE *out)
{
    fputs("<footer><p>Duty is synchronised compute time over GPU time, so it is an upper bound on "
          "how busy the GPUs were. <code>rankfit report --json</code> has every figure.</p>"
          "<ul class=\"facts\">",
          out);
    rf_html_text("<li>started in <bdi>", rf_json_text(report, "submit_dir"), "</bdi></li>", out);
    fputs("</ul></footer>\n", out);
}

void rf_report_write_html(json_object *report, FILE *out)
{
    struct rf_page page = {.report = report, .out = out};
    const char *title = rf_json_text(report, "title") ? rf_json_text(report, "title") : "untitled";

    rf_html_choose_colours(&page);
    rf_html_begin(title, out);
    write_header(report, title, out);
    fputs("<main>\n", out);
    rf_html_search(&page);
    rf_html_summary(&page);
    rf_html_timeline(&page);
    rf_html_ledger(&page);
    rf_html_epochs(&page);
    rf_html_resources(&page);
    rf_html_tables(&page);
    fputs("</main>\n", out);
    write_footer(report, out);
    fputs("</body></html>\n", out);
}

void rf_results_write_html(json_object *results, FILE *out)
{
    struct rf_page page = {.report = json_object_new_object(), .out = out};

    json_object_object_add(page.report, "search", json_object_get(results));
    rf_html_begin(rf_json_text(results, "name"), out);
    write_header(page.report, rf_json_text(results, "name"), out);
    fputs("<main>\n", out);
    rf_html_search(&page);
    fputs("</main></body></html>\n", out);
    json_object_put(page.report);
}
