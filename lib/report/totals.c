#include "lib/report/totals.h"

#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/cells.h"
#include "lib/records/folders.h"
#include "lib/records/job_list.h"
#include "lib/report/document.h"
#include "lib/report/figures.h"

enum {
    NAME_WIDTH = 16,
    CLOCKS_DIFFER_SECONDS = 3600
};

static struct rf_total *row_for(struct rf_totals *totals, const struct rf_allocation_record *job)
{
    const char *partition = job->partition ? job->partition : "";
    const char *user = rf_user_name(job->user);

    for (size_t i = 0; i < totals->count; i++) {
        if (strcmp(totals->rows[i].user, user) == 0 &&
            strcmp(totals->rows[i].partition, partition) == 0)
            return &totals->rows[i];
    }
    *RF_APPEND(totals->rows, totals->count) =
        (struct rf_total){rf_format("%s", user), rf_format("%s", partition), 0, rf_ledger_empty()};
    return &totals->rows[totals->count - 1];
}

static void add_job(struct rf_totals *totals, const char *folder)
{
    struct rf_records records = {0};

    rf_records_read_job(&records, folder, false);
    rf_records_finish(&records);
    if (records.allocation_count && records.allocations[0].start >= totals->since) {
        struct rf_total *row = row_for(totals, &records.allocations[0]);
        struct rf_ledger ledger = rf_ledger_of_job(&records);

        row->jobs++;
        rf_ledger_add(&row->ledger, &ledger);
    }
    rf_records_clear(&records);
}

static int most_lost_first(const void *left, const void *right)
{
    const struct rf_total *a = left, *b = right;
    int order = RF_COMPARE(fmax(b->ledger.steady.data, -1), fmax(a->ledger.steady.data, -1));

    if (!order)
        order = strcmp(a->user, b->user);
    return order ? order : strcmp(a->partition, b->partition);
}

struct rf_totals rf_totals_collect(double since)
{
    struct rf_job_list list = rf_job_list_find("", true);
    struct rf_totals totals = {.since = since, .is_partial = list.unreadable > 0};

    for (size_t i = 0; i < list.count && list.jobs[i].changed > since - CLOCKS_DIFFER_SECONDS; i++)
        add_job(&totals, list.jobs[i].folder);
    RF_SORT(totals.rows, totals.count, most_lost_first);
    rf_job_list_clear(&list);
    return totals;
}

void rf_totals_clear(struct rf_totals *totals)
{
    for (size_t i = 0; i < totals->count; i++) {
        free(totals->rows[i].user);
        free(totals->rows[i].partition);
    }
    free(totals->rows);
}

static const char *const figure_keys[] = {"gpu_hours", "measured_gpu_hours", "data_gpu_hours",
                                          "data_share"};

#define FIGURES RF_COUNT_OF(figure_keys)

static void figures_of(const struct rf_total *row, double figures[FIGURES])
{
    figures[0] = row->ledger.total / 3600;
    figures[1] = fmax(row->ledger.steady.seconds, 0) / 3600;
    figures[2] = row->ledger.steady.data / 3600;
    figures[3] = row->ledger.steady.data / row->ledger.steady.seconds;
}

static void write_table_row(const struct rf_total *row, FILE *out)
{
    double figures[FIGURES];

    figures_of(row, figures);
    fprintf(out, "%s %s %6zu %10.2f %10.2f", rf_cell_of(row->user, NAME_WIDTH - 1).text,
            rf_cell_of(row->partition[0] ? row->partition : "-", NAME_WIDTH - 1).text, row->jobs,
            figures[0], figures[1]);
    if (isnan(figures[2]))
        fprintf(out, " %17s\n", RF_NOT_MEASURED);
    else
        fprintf(out, " %12.2f %4s\n", figures[2], rf_figure_percent(figures[3]).text);
}

void rf_totals_write_table(const struct rf_totals *totals, FILE *out)
{
    struct rf_total all = {"all", "", 0, rf_ledger_empty()};

    fprintf(out, "%-*s%-*s%6s %10s %10s %17s\n", NAME_WIDTH, "user", NAME_WIDTH, "partition",
            "jobs", "GPU-hours", "measured", "waiting for data");
    for (size_t i = 0; i < totals->count; i++) {
        write_table_row(&totals->rows[i], out);
        all.jobs += totals->rows[i].jobs;
        rf_ledger_add(&all.ledger, &totals->rows[i].ledger);
    }
    if (totals->count > 1)
        write_table_row(&all, out);
}

void rf_totals_write_csv(const struct rf_totals *totals, FILE *out)
{
    double figures[FIGURES];

    fputs("user,partition,jobs", out);
    for (size_t i = 0; i < FIGURES; i++)
        fprintf(out, ",%s", figure_keys[i]);
    fputc('\n', out);
    for (const struct rf_total *row = totals->rows; row && row < totals->rows + totals->count;
         row++) {
        figures_of(row, figures);
        rf_print_csv_text(out, row->user);
        fputc(',', out);
        rf_print_csv_text(out, row->partition);
        fprintf(out, ",%zu", row->jobs);
        for (size_t i = 0; i < FIGURES; i++) {
            fputc(',', out);
            if (isfinite(figures[i]))
                fprintf(out, "%.6f", figures[i]);
        }
        fputc('\n', out);
    }
}

json_object *rf_totals_json(const struct rf_totals *totals)
{
    json_object *document = json_object_new_object(), *rows;
    double figures[FIGURES];

    rf_json_add_count(document, "format", RF_REPORT_FORMAT);
    rf_json_add_text(document, "kind", "totals");
    rf_json_add_measure(document, "since", totals->since);
    rows = rf_json_add_array(document, "rows");
    for (size_t i = 0; i < totals->count; i++) {
        const struct rf_total *row = &totals->rows[i];
        json_object *item = rf_json_append_object(rows);

        figures_of(row, figures);
        rf_json_add_text(item, "user", row->user);
        rf_json_add_text(item, "partition", row->partition[0] ? row->partition : NULL);
        rf_json_add_count(item, "jobs", row->jobs);
        for (size_t j = 0; j < FIGURES; j++)
            rf_json_add_measure(item, figure_keys[j], figures[j]);
    }
    return document;
}
