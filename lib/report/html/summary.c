/* The top of the page: duty, the diagnosis, and what to submit next. */
#include <string.h>

#include "lib/report/html/parts.h"

static void write_gauge(json_object *report, FILE *out)
{
    double duty = rf_report_duty(report), whole = rf_json_number(report, "whole_job_duty");

    fputs(
        "<div class=\"gauge\"><div class=\"dial\"><svg viewBox=\"0 0 40 40\" aria-hidden=\"true\">"
        "<circle cx=\"20\" cy=\"20\" r=\"18\"/>",
        out);
    if (duty > 0)
        fprintf(out,
                "<circle cx=\"20\" cy=\"20\" r=\"18\" pathLength=\"100\" "
                "stroke-dasharray=\"%.1f 100\"/>",
                rf_html_share(duty));
    fprintf(out, "</svg><b%s>%s</b></div><p><b>duty</b> ", isnan(duty) ? " class=\"none\"" : "",
            rf_figure_percent(duty).text);
    if (rf_report_unused_gpus(report) > 0)
        fprintf(out, "with %s of %s GPUs in use",
                rf_figure_number(rf_json_number(report, "gpus_used")).text,
                rf_figure_number(rf_json_number(report, "gpus")).text);
    else
        fputs("in steady state", out);
    if (!isnan(whole))
        fprintf(out, "<br><b>%s</b> over the whole job", rf_figure_percent(whole).text);
    fputs("</p></div>\n", out);
}

static void write_list(json_object *report, const char *key, FILE *out)
{
    if (!rf_json_count(report, key))
        return;
    fprintf(out, "<ul class=\"%s\">", key);
    for (size_t i = 0; i < rf_json_count(report, key); i++)
        rf_html_text("<li>", rf_json_item_text(report, key, i), "</li>", out);
    fputs("</ul>", out);
}

static void write_next(json_object *report, FILE *out)
{
    size_t count = rf_json_count(report, "suggested_options");
    const char *advice = rf_json_text(report, "advice");

    if (!count && !advice)
        return;
    fprintf(out, "<div class=\"next\"><h3>%s</h3>", count ? "Submit next with" : "What to do");
    for (size_t i = 0; i < count; i++)
        rf_html_text(i ? " <span>" : "<code><span>",
                     rf_json_item_text(report, "suggested_options", i),
                     i + 1 < count ? "</span>" : "</span></code>", out);
    rf_html_text("<p>", advice, "</p>", out);
    fputs("</div>", out);
}

void rf_html_summary(const struct rf_page *page)
{
    json_object *report = page->report;
    FILE *out = page->out;
    const char *diagnosis = rf_json_text(report, "diagnosis");
    const char *name = rf_diagnosis_title(diagnosis);
    const char *finding = rf_json_text(report, "finding");
    const char *mood = !name ? "unknown" : strcmp(diagnosis, "healthy") == 0 ? "good" : "bad";

    if (rf_json_text_is(report, "kind", "log")) {
        name = "Duty from a log";
        if (!finding)
            finding = "A log tells how much of the GPUs' time was compute, but not where the rest "
                      "went.";
    }
    fprintf(out, "<section id=\"diagnosis\" class=\"%s\">", mood);
    write_gauge(report, out);
    fprintf(out, "<div class=\"finding\"><h2>%s</h2>", name ? name : "No diagnosis");
    rf_html_text("<p>", finding, "</p>", out);
    write_list(report, "evidence", out);
    fputs("</div>", out);
    write_next(report, out);
    fputs("</section>\n", out);
    write_list(report, "warnings", out);
}
