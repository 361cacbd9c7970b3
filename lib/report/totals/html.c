/* The totals as one page, in the style of a job's. It leads from the whole to the few jobs and
 * users that an admin should talk to. */
#include <time.h>

#include "lib/base/allocate.h"
#include "lib/base/clock.h"
#include "lib/report/html/parts.h"
#include "lib/report/totals/views.h"

enum {
    OPEN_ROWS = 12, /* more are folded away */
    MOST_ROWS = 200
};

static const char *title_of(const char *diagnosis)
{
    return rf_diagnosis_title(diagnosis) ? rf_diagnosis_title(diagnosis) : "No diagnosis";
}

static void write_date(const char *before, double time, bool with_hour, const char *after,
                       FILE *out)
{
    time_t when = time > 0 && time < 1e11 ? (time_t)time : 0;
    struct tm parts;
    char date[64];

    if (when && localtime_r(&when, &parts) &&
        strftime(date, sizeof(date), with_hour ? "%F %R" : "%F", &parts))
        rf_html_text(before, date, after, out);
}

static void write_header(const struct rf_counted_jobs *jobs, size_t users, FILE *out)
{
    fprintf(out,
            "<header><p class=\"brand\">rankfit report</p><h1>All jobs</h1><ul class=\"facts\">"
            "<li><b>%zu</b> job%s</li><li><b>%zu</b> user%s</li>",
            jobs->count, rf_plural(jobs->count), users, rf_plural(users));
    write_date("<li>since <b>", jobs->since, true, "</b></li>", out);
    write_date("<li>as of <b>", rf_now(), true, "</b></li>", out);
    fputs("</ul></header>\n", out);
}

static void write_tile(const char *label, const char *prefix, double value, const char *unit,
                       const char *remark, FILE *out)
{
    fprintf(out, "<div><h3 class=\"brand\">%s</h3>", label);
    if (isnan(value))
        fputs("<p class=\"figure\"><span class=\"none\">" RF_NOT_MEASURED "</span></p></div>", out);
    else
        fprintf(out, "<p class=\"figure\">%s%s <small>%s</small></p><p class=\"note\">%s</p></div>",
                prefix, RF_NUMBER(value), unit, remark);
}

static void write_share(const char *label, double hours, const char *meaning, size_t known_jobs,
                        const struct rf_total *all, FILE *out)
{
    size_t unknown = all->jobs - known_jobs;
    struct rf_text remark = RF_TEXT(256);

    rf_text_add(&remark, "%s, %s", rf_figure_percent(hours * 3600 / all->ledger.total).text,
                meaning);
    if (unknown)
        rf_text_add(&remark, "; not known in %zu job%s", unknown, rf_plural(unknown));
    write_tile(label, "", hours, "GPU-h", remark.data, out);
}

static void write_tiles(const struct rf_total *all, FILE *out)
{
    struct rf_total_figures figures = rf_total_figures(all);
    double hours = figures.of[RF_TOTAL_GPU_HOURS];
    bool is_whole = all->metered_jobs == all->jobs;
    struct rf_message coverage = rf_message_of(
        "measured in only %zu job%s, with %s of the GPU time", all->metered_jobs,
        rf_plural(all->metered_jobs), RF_PERCENT(figures.of[RF_TOTAL_METERED_HOURS] / hours));

    fputs("<section id=\"tiles\">", out);
    write_tile("Held", "", hours, "GPU-h", "all the time that jobs had their GPUs", out);
    write_share("Lost", figures.of[RF_TOTAL_LOST_HOURS], "to each job's main cause",
                all->jobs_with_lost, all, out);
    write_share("Idle", figures.of[RF_TOTAL_IDLE_HOURS], "held but not used", all->jobs_with_idle,
                all, out);
    write_tile("Energy", is_whole ? "" : "&gt;&nbsp;", figures.of[RF_TOTAL_METERED_KWH], "kWh",
               is_whole ? "of the GPUs alone" : coverage.text, out);
    fputs("</section>\n", out);
}

static void write_warnings(const struct rf_counted_jobs *jobs, FILE *out)
{
    struct rf_strings warnings = rf_totals_warnings(jobs);

    for (size_t i = 0; i < warnings.count; i++)
        rf_html_text(i ? "<li>" : "<ul class=\"warnings\"><li>", warnings.items[i],
                     i + 1 < warnings.count ? ".</li>" : ".</li></ul>\n", out);
    rf_strings_clear(&warnings);
}

static void write_causes(const struct rf_counted_jobs *jobs, FILE *out)
{
    struct rf_totals causes = rf_totals_by(jobs, RF_BY_DIAGNOSIS);

    fputs("<div class=\"account causes\"><h3>Lost, by cause <small>what the jobs' diagnoses "
          "cost</small></h3><table>",
          out);
    for (const struct rf_total *row = causes.rows; row < causes.rows + causes.count; row++) {
        fprintf(out, "<tr><th scope=\"row\">%s <small>%zu job%s</small></th><td>",
                title_of(row->job->diagnosis), row->jobs, rf_plural(row->jobs));
        if (row->costliest)
            fprintf(out, "<i style=\"width:%.1f%%\"></i>",
                    rf_html_share(row->lost_seconds / causes.rows[0].lost_seconds));
        fprintf(out,
                isnan(row->lost_seconds) ? "</td><td class=\"none\">%s</td></tr>\n"
                                         : "</td><td>%s GPU-h</td></tr>\n",
                RF_NUMBER(row->lost_seconds / 3600));
    }
    fputs("</table></div>\n", out);
    free(causes.rows);
}

static void write_whole(const struct rf_counted_jobs *jobs, const struct rf_total *all, FILE *out)
{
    json_object *ledger = rf_ledger_json(&all->ledger);

    rf_html_section("ledger", "Where the GPU time went", "Each second of each GPU counts once.",
                    out);
    fputs("<div class=\"columns\">", out);
    rf_html_account(ledger, "All jobs", "by what the GPUs did", false, out);
    write_causes(jobs, out);
    fputs("</div></section>\n", out);
    json_object_put(ledger);
}

static void write_job_label(const struct rf_counted_job *job, FILE *out)
{
    fprintf(out, "<span><bdi>%s</bdi><small>", rf_html_name(job->name[0] ? job->name : "-").text);
    fprintf(out, job->id ? "job %u" : "a run", job->id);
    rf_html_text(" · <bdi>", job->user, "</bdi>", out);
    if (job->gpus > 0)
        fprintf(out, " · %s GPU%s", RF_NUMBER(job->gpus), job->gpus == 1 ? "" : "s");
    if (job->state == RF_JOB_RUNNING)
        fputs(" · <b>still running</b>", out);
    else
        write_date(" · ", job->start, false, "", out);
    fputs("</small></span>", out);
}

static void write_cell(const char *label, const char *prefix, double value, FILE *out)
{
    if (isnan(value))
        fprintf(out,
                "<span class=\"none\" data-label=\"%s\" title=\"" RF_NOT_MEASURED "\">–</span>",
                label);
    else
        fprintf(out, "<span data-label=\"%s\">%s%s</span>", label, prefix, RF_NUMBER(value));
}

static void write_row(const struct rf_total *row, unsigned grouping, FILE *out)
{
    const char *name = grouping == RF_BY_USER ? row->job->user : row->job->partition;
    struct rf_total_figures figures = rf_total_figures(row);
    json_object *ledger = rf_ledger_json(&row->ledger);

    fputs("<div class=\"total\">", out);
    if (grouping == RF_BY_JOB)
        write_job_label(row->job, out);
    else
        fprintf(out, "<span><bdi>%s</bdi><small>%zu job%s</small></span>",
                rf_html_name(name[0] ? name : "-").text, row->jobs, rf_plural(row->jobs));
    fprintf(out, "<span>%s<span class=\"bar\">", row->costliest ? title_of(row->costliest) : "");
    rf_html_ledger_parts(ledger, out);
    fputs("</span></span>", out);
    write_cell("GPU-h", "", figures.of[RF_TOTAL_GPU_HOURS], out);
    write_cell("lost", "", figures.of[RF_TOTAL_LOST_HOURS], out);
    write_cell("idle", "", figures.of[RF_TOTAL_IDLE_HOURS], out);
    write_cell("kWh", row->metered_jobs < row->jobs ? "&gt;&nbsp;" : "",
               figures.of[RF_TOTAL_METERED_KWH], out);
    fputs("</div>\n", out);
    json_object_put(ledger);
}

/* `thing` is the word that --by takes. */
static void write_table(const struct rf_totals *totals, unsigned grouping, const char *thing,
                        const char *heading, const char *explanation, FILE *out)
{
    size_t count = totals->count < MOST_ROWS ? totals->count : MOST_ROWS;

    if (!count)
        return;
    rf_html_section(rf_message_of("%ss", thing).text, heading, explanation, out);
    fprintf(out,
            "<div class=\"total heads\"><span>%s</span><span>main cause, and where the time went"
            "</span><span>GPU-h</span><span>lost</span><span>idle</span><span>kWh</span></div>\n",
            thing);
    for (size_t i = 0; i < count; i++) {
        if (i == OPEN_ROWS)
            fprintf(out, "<details><summary>%zu more</summary>", count - i);
        write_row(&totals->rows[i], grouping, out);
    }
    if (count < totals->count)
        fprintf(out, "<p class=\"note\"><code>--by %s</code> lists them all.</p>", thing);
    fputs(count > OPEN_ROWS ? "</details><ul class=\"keys\">" : "<ul class=\"keys\">", out);
    for (int i = 0; i < RF_LEDGER_PARTS; i++)
        fprintf(out, "<li><i class=\"%s\"></i>%s</li>", rf_ledger_parts[i].key,
                rf_ledger_parts[i].name);
    fputs("</ul></section>\n", out);
}

static void write_tables(const struct rf_counted_jobs *jobs, const struct rf_totals *users,
                         FILE *out)
{
    struct rf_totals worst = rf_totals_by(jobs, RF_BY_JOB);
    struct rf_totals partitions = rf_totals_by(jobs, RF_BY_PARTITION);

    while (worst.count && !worst.rows[worst.count - 1].costliest)
        worst.count--;
    write_table(&worst, RF_BY_JOB, "job", "The jobs that lost most",
                "<code>rankfit report</code> on a job's folder in ReportDir says what to change.",
                out);
    write_table(users, RF_BY_USER, "user", "Users", "Those who lost most come first.", out);
    write_table(&partitions, RF_BY_PARTITION, "partition", "Partitions",
                "Those that lost most come first.", out);
    free(worst.rows);
    free(partitions.rows);
}

void rf_totals_write_html(const struct rf_counted_jobs *jobs, FILE *out)
{
    struct rf_totals users = rf_totals_by(jobs, RF_BY_USER);
    struct rf_total all = rf_total_of_all(jobs);

    rf_html_begin("All jobs", out);
    write_header(jobs, users.count, out);
    fputs("<main>\n", out);
    write_warnings(jobs, out);
    if (jobs->count) {
        write_tiles(&all, out);
        write_whole(jobs, &all, out);
        write_tables(jobs, &users, out);
    } else {
        rf_html_section("empty", "No jobs", "No records of a job in this period were found.", out);
        fputs("</section>\n", out);
    }
    fprintf(
        out,
        "</main>\n<footer><p>%s A dash means not measured, and &gt; a sum over only some of the "
        "jobs. Users' own processes write these figures, so do not bill by them.</p></footer>\n"
        "</body></html>\n",
        rf_totals_period(jobs, &all).text);
    free(users.rows);
}
