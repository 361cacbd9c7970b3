/* The totals for a terminal of 80 columns. The long table comes first, so that what matters most is
 * still on the screen at the end. */
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/cells.h"
#include "lib/report/figures.h"
#include "lib/report/paragraphs.h"
#include "lib/report/totals/views.h"

enum {
    NAME_WIDTH = 15,
    GROUP_WIDTH = 14, /* It leaves room for the longest cause. */
    CAUSE_WIDTH = 19,
    WORST_USERS = 5,
    WORST_JOBS = 10
};

/* Right-aligned after a space. It gives up its decimals, and then digits, before it grows wider. */
static void write_number(const char *prefix, double value, int width, FILE *out)
{
    char text[64] = "-";

    if (!isnan(value) && snprintf(text, sizeof(text), "%s%.2f", prefix, value) > width &&
        snprintf(text, sizeof(text), "%s%.0f", prefix, value) > width)
        snprintf(text, sizeof(text), "%s%.1e", prefix, value);
    fprintf(out, " %*s", width, text);
}

static void write_name(const char *name, uint32_t width, FILE *out)
{
    fputs(rf_cell_of(name[0] ? name : "-", width).text, out);
}

static void write_wait(const char *user, const char *partition, const struct rf_total *row,
                       FILE *out)
{
    struct rf_total_figures figures = rf_total_figures(row);

    write_name(user, NAME_WIDTH, out);
    fputc(' ', out);
    write_name(partition, NAME_WIDTH, out);
    fprintf(out, " %6zu", row->jobs);
    write_number("", figures.of[RF_TOTAL_GPU_HOURS], 10, out);
    write_number("", figures.of[RF_TOTAL_MEASURED_HOURS], 10, out);
    if (figures.of[RF_TOTAL_DATA_SHARE] >= 0) {
        write_number("", figures.of[RF_TOTAL_DATA_HOURS], 12, out);
        fprintf(out, " %4s\n", rf_figure_percent(fmin(figures.of[RF_TOTAL_DATA_SHARE], 1)).text);
    } else {
        fprintf(out, " %17s\n", RF_NOT_MEASURED);
    }
}

static void write_waits(const struct rf_counted_jobs *jobs, const struct rf_total *all, FILE *out)
{
    struct rf_totals totals = rf_totals_by(jobs, RF_BY_USER | RF_BY_PARTITION);

    fprintf(out, "%-*s %-*s %6s %10s %10s %17s\n", NAME_WIDTH, "user", NAME_WIDTH, "partition",
            "jobs", "GPU-hours", "measured", "waiting for data");
    for (const struct rf_total *row = totals.rows; row < totals.rows + totals.count; row++)
        write_wait(row->job->user, row->job->partition, row, out);
    if (totals.count > 1)
        write_wait("all", "", all, out);
    free(totals.rows);
}

static void write_group(const struct rf_total *row, unsigned grouping, FILE *out)
{
    struct rf_total_figures figures = rf_total_figures(row);

    if (grouping == RF_BY_DIAGNOSIS)
        write_name(row->job->diagnosis, CAUSE_WIDTH, out);
    else
        write_name(grouping == RF_BY_USER ? row->job->user : row->job->partition, GROUP_WIDTH, out);
    fprintf(out, " %6zu", row->jobs);
    write_number("", figures.of[RF_TOTAL_GPU_HOURS], 9, out);
    write_number("", figures.of[RF_TOTAL_LOST_HOURS], 8, out);
    write_number("", figures.of[RF_TOTAL_IDLE_HOURS], 8, out);
    write_number(row->metered_jobs < row->jobs ? ">" : "", figures.of[RF_TOTAL_METERED_KWH], 8,
                 out);
    if (grouping != RF_BY_DIAGNOSIS && row->costliest)
        fprintf(out, "  %s", row->costliest);
    fputc('\n', out);
}

static void write_job(const struct rf_total *row, FILE *out)
{
    struct rf_total_figures figures = rf_total_figures(row);
    const struct rf_counted_job *job = row->job;
    struct rf_text id = RF_TEXT(16);

    rf_text_add(&id, job->id ? "%u" : "run", job->id);
    rf_text_add(&id, "%s", job->state == RF_JOB_RUNNING ? "+" : "");
    fprintf(out, "%-11s ", id.data);
    write_name(job->user, 11, out);
    fputc(' ', out);
    write_name(job->name, 15, out);
    write_number("", figures.of[RF_TOTAL_GPU_HOURS], 9, out);
    write_number("", figures.of[RF_TOTAL_LOST_HOURS], 8, out);
    fprintf(out, "  %s\n", job->diagnosis);
}

static void write_heading(unsigned grouping, FILE *out)
{
    if (grouping == RF_BY_JOB)
        fprintf(out, "%-11s %-11s %-15s %9s %8s  why\n", "job", "user", "name", "GPU-hours",
                "lost");
    else if (grouping == RF_BY_DIAGNOSIS)
        fprintf(out, "%-*s %6s %9s %8s %8s %8s\n", CAUSE_WIDTH, "cause", "jobs", "GPU-hours",
                "lost", "idle", "kWh");
    else
        fprintf(out, "%-*s %6s %9s %8s %8s %8s  main cause\n", GROUP_WIDTH,
                grouping == RF_BY_USER ? "user" : "partition", "jobs", "GPU-hours", "lost", "idle",
                "kWh");
}

/* With `worst`, it shows at most so many rows, of those that have lost anything. */
static void write_losses(const struct rf_counted_jobs *jobs, unsigned grouping, const char *title,
                         size_t worst, FILE *out)
{
    struct rf_totals totals = rf_totals_by(jobs, grouping);
    size_t count = 0;

    while (count < totals.count && (!worst || (count < worst && totals.rows[count].costliest)))
        count++;
    if (count || !title) {
        if (title)
            fprintf(out, "\n%s:\n", title);
        write_heading(grouping, out);
    }
    for (size_t i = 0; i < count; i++) {
        if (grouping == RF_BY_JOB)
            write_job(&totals.rows[i], out);
        else
            write_group(&totals.rows[i], grouping, out);
    }
    free(totals.rows);
}

static void add_share(struct rf_paragraphs *text, const char *label, double hours,
                      size_t known_jobs, const struct rf_total *all)
{
    double whole = all->ledger.total / 3600;
    struct rf_text rest = RF_TEXT(64);

    if (known_jobs < all->jobs)
        rf_text_add(&rest, "; not known in %zu job%s", all->jobs - known_jobs,
                    rf_plural(all->jobs - known_jobs));
    if (hours >= 0 && whole > 0)
        rf_paragraphs_add(text, RF_ESSENTIAL, "%s: %s of %s GPU-hours (%s)%s.", label,
                          rf_figure_number(hours).text, rf_figure_number(whole).text,
                          rf_figure_percent(hours / whole).text, rest.data);
    else
        rf_paragraphs_add(text, RF_ESSENTIAL, "%s: " RF_NOT_MEASURED ".", label);
}

static void write_conclusion(const struct rf_counted_jobs *jobs, const struct rf_total *all,
                             FILE *out)
{
    struct rf_total_figures figures = rf_total_figures(all);
    double hours = figures.of[RF_TOTAL_GPU_HOURS];
    struct rf_figure kwh = rf_figure_number(figures.of[RF_TOTAL_METERED_KWH]);
    struct rf_paragraphs text = {0};

    add_share(&text, "Lost to main causes", figures.of[RF_TOTAL_LOST_HOURS], all->jobs_with_lost,
              all);
    add_share(&text, "Held but idle", figures.of[RF_TOTAL_IDLE_HOURS], all->jobs_with_idle, all);
    if (!all->metered_jobs)
        rf_paragraphs_add(&text, RF_ESSENTIAL, "Energy: " RF_NOT_MEASURED ".");
    else if (all->metered_jobs == all->jobs)
        rf_paragraphs_add(&text, RF_ESSENTIAL, "Energy: %s kWh, of the GPUs alone.", kwh.text);
    else
        rf_paragraphs_add(&text, RF_ESSENTIAL,
                          "Energy: more than %s kWh. It was measured in only %zu of %zu jobs, with "
                          "%s of the GPU-hours; > marks such a sum.",
                          kwh.text, all->metered_jobs, all->jobs,
                          rf_figure_percent(figures.of[RF_TOTAL_METERED_HOURS] / hours).text);
    rf_paragraphs_add(&text, RF_ESSENTIAL, "%s%s", rf_totals_period(jobs, all).text,
                      all->running ? " A + marks a running job." : "");
    fputc('\n', out);
    rf_paragraphs_write(&text, out);
}

void rf_totals_write_text(const struct rf_counted_jobs *jobs, unsigned grouping, FILE *out)
{
    struct rf_total all = rf_total_of_all(jobs);

    if (grouping) {
        write_losses(jobs, grouping, NULL, 0, out);
    } else {
        write_waits(jobs, &all, out);
        write_losses(jobs, RF_BY_DIAGNOSIS, "GPU-hours lost, by cause", 0, out);
        if (jobs->user_count > 1)
            write_losses(jobs, RF_BY_USER, "The users who lost most", WORST_USERS, out);
        write_losses(jobs, RF_BY_JOB, "The jobs that lost most", WORST_JOBS, out);
    }
    if (jobs->count)
        write_conclusion(jobs, &all, out);
}
