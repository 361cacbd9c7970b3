#include "lib/report/totals.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/cells.h"
#include "lib/base/say.h"
#include "lib/records/folders.h"
#include "lib/records/job_list.h"
#include "lib/report/document.h"
#include "lib/report/figures.h"

enum {
    NAME_WIDTH = 16,
    CLOCKS_DIFFER_SECONDS = 3600
};

struct total {
    char *user, *partition;
    size_t jobs;
    struct rf_ledger ledger;
};

struct totals {
    struct total *rows;
    size_t count;
};

static struct total *row_for(struct totals *totals, const struct rf_allocation_record *job)
{
    const char *partition = job->partition ? job->partition : "";
    const char *user = rf_user_name(job->user);

    for (size_t i = 0; i < totals->count; i++) {
        if (strcmp(totals->rows[i].user, user) == 0 &&
            strcmp(totals->rows[i].partition, partition) == 0)
            return &totals->rows[i];
    }
    *RF_APPEND(totals->rows, totals->count) =
        (struct total){rf_format("%s", user), rf_format("%s", partition), 0, rf_ledger_empty()};
    return &totals->rows[totals->count - 1];
}

static void add_job(struct totals *totals, const char *folder, double since)
{
    struct rf_records records = {0};

    rf_records_read_job(&records, folder, false);
    rf_records_finish(&records);
    if (records.allocation_count && records.allocations[0].start >= since) {
        struct total *row = row_for(totals, &records.allocations[0]);
        struct rf_ledger ledger = rf_ledger_of_job(&records);

        row->jobs++;
        rf_ledger_add(&row->ledger, &ledger);
    }
    rf_records_clear(&records);
}

static int most_lost_first(const void *left, const void *right)
{
    const struct total *a = left, *b = right;
    double one = fmax(a->ledger.steady.data, -1), other = fmax(b->ledger.steady.data, -1);
    int order = (one < other) - (one > other);

    if (!order)
        order = strcmp(a->user, b->user);
    return order ? order : strcmp(a->partition, b->partition);
}

static const char *const figure_keys[] = {"gpu_hours", "measured_gpu_hours", "data_gpu_hours",
                                          "data_share"};

#define FIGURES (sizeof(figure_keys) / sizeof(*figure_keys))

static void figures_of(const struct total *row, double figures[FIGURES])
{
    figures[0] = row->ledger.total / 3600;
    figures[1] = fmax(row->ledger.steady.seconds, 0) / 3600;
    figures[2] = row->ledger.steady.data / 3600;
    figures[3] = row->ledger.steady.data / row->ledger.steady.seconds;
}

static void print_table_row(const struct total *row)
{
    double figures[FIGURES];

    figures_of(row, figures);
    rf_print_cell(row->user, NAME_WIDTH - 1, stdout);
    putchar(' ');
    rf_print_cell(row->partition[0] ? row->partition : "-", NAME_WIDTH - 1, stdout);
    printf(" %6zu %10.2f %10.2f", row->jobs, figures[0], figures[1]);
    if (isnan(figures[2]))
        printf(" %17s\n", RF_NOT_MEASURED);
    else
        printf(" %12.2f %4s\n", figures[2], rf_figure_percent(figures[3]).text);
}

static void print_table(const struct totals *totals)
{
    struct total all = {"all", "", 0, rf_ledger_empty()};

    printf("%-*s%-*s%6s %10s %10s %17s\n", NAME_WIDTH, "user", NAME_WIDTH, "partition", "jobs",
           "GPU-hours", "measured", "waiting for data");
    for (size_t i = 0; i < totals->count; i++) {
        print_table_row(&totals->rows[i]);
        all.jobs += totals->rows[i].jobs;
        rf_ledger_add(&all.ledger, &totals->rows[i].ledger);
    }
    if (totals->count > 1)
        print_table_row(&all);
}

static void print_csv(const struct totals *totals)
{
    double figures[FIGURES];

    fputs("user,partition,jobs", stdout);
    for (size_t i = 0; i < FIGURES; i++)
        printf(",%s", figure_keys[i]);
    putchar('\n');
    for (const struct total *row = totals->rows; row && row < totals->rows + totals->count; row++) {
        figures_of(row, figures);
        rf_print_csv_text(stdout, row->user);
        putchar(',');
        rf_print_csv_text(stdout, row->partition);
        printf(",%zu", row->jobs);
        for (size_t i = 0; i < FIGURES; i++) {
            putchar(',');
            if (isfinite(figures[i]))
                printf("%.6f", figures[i]);
        }
        putchar('\n');
    }
}

static void print_json(const struct totals *totals, double since)
{
    json_object *document = json_object_new_object(), *rows;
    double figures[FIGURES];

    rf_json_add_count(document, "format", RF_REPORT_FORMAT);
    rf_json_add_text(document, "kind", "totals");
    rf_json_add_measure(document, "since", since);
    rows = rf_json_add_array(document, "rows");
    for (size_t i = 0; i < totals->count; i++) {
        const struct total *row = &totals->rows[i];
        json_object *item = rf_json_append_object(rows);

        figures_of(row, figures);
        rf_json_add_text(item, "user", row->user);
        rf_json_add_text(item, "partition", row->partition[0] ? row->partition : NULL);
        rf_json_add_count(item, "jobs", row->jobs);
        for (size_t j = 0; j < FIGURES; j++)
            rf_json_add_measure(item, figure_keys[j], figures[j]);
    }
    rf_json_print(document, stdout);
}

void rf_totals_print(double since, enum rf_totals_form form)
{
    struct rf_job_list list = rf_job_list_all();
    struct totals totals = {0};

    for (size_t i = 0; i < list.count && list.jobs[i].changed > since - CLOCKS_DIFFER_SECONDS; i++)
        add_job(&totals, list.jobs[i].folder, since);
    if (totals.count)
        qsort(totals.rows, totals.count, sizeof(*totals.rows), most_lost_first);
    if (form == RF_TOTALS_JSON)
        print_json(&totals, since);
    else
        (form == RF_TOTALS_CSV ? print_csv : print_table)(&totals);
    fflush(stdout);
    if (list.unreadable)
        rf_say("other users' reports are left out; the group of ReportDir may read them");
    for (size_t i = 0; i < totals.count; i++) {
        free(totals.rows[i].user);
        free(totals.rows[i].partition);
    }
    free(totals.rows);
    rf_job_list_clear(&list);
}
