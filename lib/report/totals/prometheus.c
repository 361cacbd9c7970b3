/* The totals in Prometheus's text format, for node_exporter's textfile collector. Every metric is a
 * gauge: it falls when a user deletes records or a job leaves the period, and rate() would take
 * that for a counter's reset. What was not measured has no sample. No label names a job. */
#include "lib/base/allocate.h"
#include "lib/report/totals/views.h"

static void begin_metric(const char *name, const char *help, FILE *out)
{
    fprintf(out, "# HELP rankfit_%s %s\n# TYPE rankfit_%s gauge\n", name, help, name);
}

/* The text is printable, so it has no line break. */
static void write_label(const char *before, const char *text, FILE *out)
{
    fprintf(out, "%s=\"", before);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            fputc('\\', out);
        fputc(*text, out);
    }
    fputc('"', out);
}

/* `more` is a third label, written out with its comma, or "". */
static void write_sample(const char *name, const struct rf_total *row, const char *more,
                         double value, FILE *out)
{
    if (isnan(value))
        return;
    fprintf(out, "rankfit_%s", name);
    write_label("{user", row->job->user, out);
    write_label(",partition", row->job->partition, out);
    fprintf(out, "%s} %.15g\n", more, round(value * 1000) / 1000);
}

static double jobs_of(const struct rf_total *row)
{
    return (double)row->jobs;
}

static double lost_seconds_of(const struct rf_total *row)
{
    return row->lost_seconds;
}

static double joules_of(const struct rf_total *row)
{
    return row->joules;
}

static double metered_seconds_of(const struct rf_total *row)
{
    return row->metered_jobs ? row->metered_seconds : NAN;
}

static void write_metric(const char *name, const char *help, const struct rf_totals *totals,
                         bool has_diagnosis, double (*value_of)(const struct rf_total *), FILE *out)
{
    begin_metric(name, help, out);
    for (const struct rf_total *row = totals->rows; row < totals->rows + totals->count; row++) {
        struct rf_text more = RF_TEXT(64);

        if (has_diagnosis)
            rf_text_add(&more, ",diagnosis=\"%s\"", row->job->diagnosis);
        write_sample(name, row, more.data, value_of(row), out);
    }
}

static void write_ledgers(const struct rf_totals *totals, FILE *out)
{
    begin_metric("gpu_seconds", "GPU time by what it went to. The parts add up to the whole.", out);
    for (const struct rf_total *row = totals->rows; row < totals->rows + totals->count; row++) {
        double rest = row->ledger.total;

        for (int i = 0; i < RF_LEDGER_PARTS; i++) {
            double seconds = i == RF_PART_NOT_MEASURED ? fmax(rest, 0) : row->ledger.parts[i];
            struct rf_text more = RF_TEXT(64);

            rest = rf_sum(rest, -seconds);
            rf_text_add(&more, ",part=\"%s\"", rf_ledger_parts[i].key);
            write_sample("gpu_seconds", row, more.data, seconds, out);
        }
    }
}

static void write_coverage(const struct rf_counted_jobs *jobs, FILE *out)
{
    begin_metric("left_out_jobs", "Jobs with impossible figures, or too costly to read.", out);
    for (size_t i = 0; i < jobs->left_out_count; i++) {
        write_label("rankfit_left_out_jobs{user", jobs->left_out[i].user, out);
        fprintf(out, "} %zu\n", jobs->left_out[i].unfinished + jobs->left_out[i].impossible);
    }
    begin_metric("unreadable_folders", "Folders of records that could not be listed.", out);
    fprintf(out, "rankfit_unreadable_folders %zu\n", jobs->unreadable);
    begin_metric("since_timestamp_seconds", "Jobs count if they began at this time or later.", out);
    fprintf(out, "rankfit_since_timestamp_seconds %.0f\n", jobs->since);
}

void rf_totals_write_prometheus(const struct rf_counted_jobs *jobs, FILE *out)
{
    struct rf_totals rows = rf_totals_by(jobs, RF_BY_USER | RF_BY_PARTITION);
    struct rf_totals causes = rf_totals_by(jobs, RF_BY_USER | RF_BY_PARTITION | RF_BY_DIAGNOSIS);

    write_metric("jobs", "Jobs by their diagnosis.", &causes, true, jobs_of, out);
    write_metric("lost_gpu_seconds", "GPU time that the jobs' diagnosis cost.", &causes, true,
                 lost_seconds_of, out);
    write_ledgers(&rows, out);
    write_metric("metered_energy_joules", "Energy of the GPUs, in the jobs where it was measured.",
                 &rows, false, joules_of, out);
    write_metric("metered_gpu_seconds", "GPU time of the jobs whose energy was measured.", &rows,
                 false, metered_seconds_of, out);
    write_coverage(jobs, out);
    free(rows.rows);
    free(causes.rows);
}
