/* The totals for programs. A row is made as JSON, and CSV is written from that, so the two always
 * have the same fields: the names that the row's jobs share, the figures, and what is left. */
#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/cells.h"
#include "lib/report/document.h"
#include "lib/report/totals/views.h"

enum {
    WORST_JOBS = 100
};

static const struct {
    const char *key;
    unsigned grouping;
} tables[] = {
    {"rows", RF_BY_USER | RF_BY_PARTITION},
    {"users", RF_BY_USER},
    {"partitions", RF_BY_PARTITION},
    {"causes", RF_BY_DIAGNOSIS},
    {"jobs", RF_BY_JOB},
};

static void add_name(json_object *row, const char *key, const char *name)
{
    rf_json_add_text(row, key, name[0] ? name : NULL);
}

static void describe_job(const struct rf_counted_job *job, json_object *row)
{
    rf_json_add_count_or_null(row, "job_id", job->id);
    add_name(row, "cluster", job->cluster);
    add_name(row, "user", job->user);
    add_name(row, "partition", job->partition);
    add_name(row, "name", job->name);
    rf_json_add_text(row, "state",
                     job->state == RF_JOB_ENDED     ? "ended"
                     : job->state == RF_JOB_RUNNING ? "running"
                                                    : "cut_short");
    rf_json_add_measure(row, "start", job->start);
    rf_json_add_measure(row, "end", job->end);
    rf_json_add_count_or_null(row, "gpus", (uint64_t)fmax(job->gpus, 0));
}

static json_object *row_of(const struct rf_total *total, unsigned grouping)
{
    struct rf_total_figures figures = rf_total_figures(total);
    json_object *row = json_object_new_object();

    if (grouping & RF_BY_JOB)
        describe_job(total->job, row);
    if (grouping & RF_BY_USER)
        add_name(row, "user", total->job->user);
    if (grouping & RF_BY_PARTITION)
        add_name(row, "partition", total->job->partition);
    if (grouping & (RF_BY_DIAGNOSIS | RF_BY_JOB))
        add_name(row, "diagnosis", total->job->diagnosis);
    if (!(grouping & RF_BY_JOB))
        rf_json_add_count(row, "jobs", total->jobs);
    for (int i = 0; i < (grouping & RF_BY_JOB ? RF_TOTAL_METERED_KWH : RF_TOTAL_FIGURES); i++)
        rf_json_add_measure(row, rf_total_figure_keys[i], figures.of[i]);
    if (!(grouping & (RF_BY_DIAGNOSIS | RF_BY_JOB)))
        rf_json_add_text(row, "main_cause", total->costliest);
    return row;
}

json_object *rf_totals_json(const struct rf_counted_jobs *jobs, unsigned grouping)
{
    json_object *document = json_object_new_object(), *total;
    struct rf_strings warnings = rf_totals_warnings(jobs);
    struct rf_total all = rf_total_of_all(jobs);

    rf_json_add_count(document, "format", RF_REPORT_FORMAT);
    rf_json_add_text(document, "kind", "totals");
    rf_json_add_measure(document, "since", jobs->since);
    for (size_t i = 0; i < RF_COUNT_OF(tables); i++) {
        size_t most = !grouping && tables[i].grouping == RF_BY_JOB ? WORST_JOBS : SIZE_MAX;
        struct rf_totals totals;
        json_object *rows;

        if (grouping && grouping != tables[i].grouping)
            continue;
        totals = rf_totals_by(jobs, tables[i].grouping);
        rows = rf_json_add_array(document, tables[i].key);
        for (size_t j = 0; j < totals.count && j < most; j++)
            json_object_array_add(rows, row_of(&totals.rows[j], tables[i].grouping));
        free(totals.rows);
    }
    total = row_of(&all, 0);
    rf_json_add_count(total, "running_jobs", all.running);
    json_object_object_add(total, "ledger", rf_ledger_json(&all.ledger));
    json_object_object_add(document, "total", total);
    rf_json_add_array(document, "warnings");
    for (size_t i = 0; i < warnings.count; i++)
        rf_json_append_text(document, "warnings", "%s", warnings.items[i]);
    rf_strings_clear(&warnings);
    return document;
}

/* Writes the row's keys or its values, and releases it. */
static void write_line(json_object *row, bool is_heading, FILE *out)
{
    const char *comma = "";
    json_object_iter field;

    json_object_object_foreachC(row, field)
    {
        fputs(comma, out);
        comma = ",";
        if (is_heading)
            fputs(field.key, out);
        else if (json_object_is_type(field.val, json_type_string))
            rf_print_csv_text(out, json_object_get_string(field.val));
        else if (field.val)
            fprintf(out, json_object_is_type(field.val, json_type_int) ? "%.0f" : "%.6f",
                    json_object_get_double(field.val));
    }
    fputc('\n', out);
    json_object_put(row);
}

void rf_totals_write_csv(const struct rf_counted_jobs *jobs, unsigned grouping, FILE *out)
{
    static const struct rf_counted_job nameless = {.user = ""};
    unsigned chosen = grouping ? grouping : RF_BY_USER | RF_BY_PARTITION;
    struct rf_totals totals = rf_totals_by(jobs, chosen);

    write_line(row_of(&(struct rf_total){.job = &nameless}, chosen), true, out);
    for (size_t i = 0; i < totals.count; i++)
        write_line(row_of(&totals.rows[i], chosen), false, out);
    free(totals.rows);
}
