/* The figures of epochs, ranks and devices. A long table shows its two extremes. */
#include "lib/base/allocate.h"
#include "lib/report/html/parts.h"

enum {
    OPEN_ROWS = 16, /* more are folded away */
    MOST_ROWS = 100,
    MOST_COLUMNS = 20
};

struct column {
    const char *heading;
    const char *within, *key;           /* `within` names an inner object, or is NULL */
    struct rf_figure (*figure)(double); /* NULL for text, and for yes or no */
    bool is_label;                      /* says which row this is, and is no measurement */
};

struct row {
    json_object *item;
    json_object *world; /* gives the labels that the item lacks */
    size_t order;
    double sort_value;
};

struct rows {
    struct row *items;
    size_t count;
};

struct table {
    const char *things;
    const char *sort_key; /* the key that decides which rows a long table keeps */
    struct column columns[MOST_COLUMNS];
};

static const struct table epoch_table = {
    "epochs",
    "duty",
    {{"series", NULL, "series", NULL, true},
     {"epoch", NULL, "epoch", rf_figure_number, true},
     {"epochs in it", NULL, "epochs", rf_figure_number, true},
     {"ranks", NULL, "world_size", rf_figure_number, true},
     {"time", NULL, "seconds", rf_figure_seconds, false},
     {"samples", NULL, "samples", rf_figure_number, false},
     {"steps", NULL, "steps", rf_figure_number, false},
     {"a step", NULL, "step_seconds", rf_figure_step_time, false},
     {"duty", NULL, "duty", rf_figure_percent, false}},
};

static const struct table rank_table = {
    "ranks",
    "duty",
    {{"world", NULL, "series", NULL, true},
     {"rung", NULL, "rung", rf_figure_number, true},
     {"rank", NULL, "rank", rf_figure_number, true},
     {"node", NULL, "node", NULL, true},
     {"GPU", NULL, "gpu", NULL, true},
     {"duty", NULL, "duty", rf_figure_percent, false},
     {"first batch", NULL, "first_batch_seconds", rf_figure_seconds, false},
     {"CPUs", NULL, "cpus", rf_figure_number, false},
     {"CPU time", "own", "cpu_seconds", rf_figure_seconds, false},
     {"CPU wait", "own", "cpu_wait_seconds", rf_figure_seconds, false},
     {"read", "own", "bytes_read", rf_figure_bytes, false},
     {"workers", "workers", "observed", rf_figure_number, false},
     {"their CPU time", "workers", "cpu_seconds", rf_figure_seconds, false},
     {"their CPU wait", "workers", "cpu_wait_seconds", rf_figure_seconds, false},
     {"they read", "workers", "bytes_read", rf_figure_bytes, false},
     {"peak memory", NULL, "peak_memory_bytes", rf_figure_bytes, false}},
};

static const struct table device_table = {
    "GPUs",
    "utilisation",
    {{"node", NULL, "node", NULL, true},
     {"model", NULL, "name", NULL, true},
     {"UUID", NULL, "uuid", NULL, true},
     {"MIG slice", NULL, "mig", NULL, true},
     {"shared", NULL, "shared", NULL, true},
     {"in use", NULL, "used_seconds", rf_figure_seconds, false},
     {"utilisation", NULL, "utilisation", rf_figure_percent, false},
     {"SM activity", NULL, "sm_activity", rf_figure_percent, false},
     {"tensor activity", NULL, "tensor_activity", rf_figure_percent, false},
     {"energy", NULL, "energy_kwh", rf_figure_energy, false},
     {"peak memory", NULL, "peak_memory_bytes", rf_figure_bytes, false},
     {"memory", NULL, "memory_bytes", rf_figure_bytes, false}},
};

static json_object *holder_of(const struct row *row, const struct column *column)
{
    if (column->within)
        return json_object_object_get(row->item, column->within);
    return column->is_label && !json_object_object_get(row->item, column->key) ? row->world
                                                                               : row->item;
}

static int by_order(const void *left, const void *right)
{
    const struct row *a = left, *b = right;

    return RF_COMPARE(a->order, b->order);
}

static int by_value(const void *left, const void *right)
{
    const struct row *a = left, *b = right;

    return a->sort_value == b->sort_value ? by_order(a, b)
                                          : RF_COMPARE(a->sort_value, b->sort_value);
}

/* Moves the lowest and the highest rows to the front, in the report's order. False if no row has a
 * figure to go by. */
static bool keep_extremes(const struct table *table, struct row *rows, size_t count)
{
    size_t measured = 0;

    for (size_t i = 0; i < count; i++) {
        double sort_value = rf_json_number(rows[i].item, table->sort_key);

        rows[i].sort_value = isnan(sort_value) ? INFINITY : sort_value;
        measured += !isnan(sort_value);
    }
    qsort(rows, count, sizeof(*rows), by_value);
    for (size_t i = MOST_ROWS / 2; measured > MOST_ROWS && i < MOST_ROWS; i++)
        rows[i] = rows[measured - MOST_ROWS + i];
    qsort(rows, MOST_ROWS, sizeof(*rows), by_order);
    return measured > 0;
}

static void write_cell(const struct row *row, const struct column *column, FILE *out)
{
    json_object *holder = holder_of(row, column);
    json_object *member = json_object_object_get(holder, column->key);
    double value = rf_json_number(holder, column->key);

    if (json_object_is_type(member, json_type_boolean)) {
        fprintf(out, "<td class=\"text\">%s</td>", json_object_get_boolean(member) ? "yes" : "no");
    } else if (!column->figure) {
        fprintf(out, "<td class=\"text\"><bdi>%s</bdi></td>",
                rf_html_name(rf_json_text(holder, column->key)).text);
    } else if (isnan(value)) {
        fprintf(out, "<td class=\"none\">%s</td>", column->is_label ? "" : RF_NOT_MEASURED);
    } else if (column->figure == rf_figure_percent) {
        fprintf(out, "<td class=\"meter\" style=\"--share:%.0f%%\">%s</td>", rf_html_share(value),
                column->figure(value).text);
    } else {
        fprintf(out, "<td>%s</td>", column->figure(value).text);
    }
}

/* A column without a value is named below the table instead. */
static void write_grid(const struct table *table, const struct row *rows, size_t count, FILE *out)
{
    const struct column *shown[MOST_COLUMNS];
    size_t width = 0;
    struct rf_text absent = RF_TEXT(512);

    fputs("<div class=\"wide\"><table><tr>", out);
    for (const struct column *column = table->columns; column->heading; column++) {
        bool has_value = false;

        for (size_t i = 0; i < count && !has_value; i++)
            has_value = json_object_object_get(holder_of(&rows[i], column), column->key) != NULL;
        if (has_value) {
            shown[width++] = column;
            fprintf(out, "<th%s>%s</th>", column->figure ? "" : " class=\"text\"", column->heading);
        } else if (!column->is_label) {
            rf_text_add(&absent, "%s%s", absent.length ? ", " : "", column->heading);
        }
    }
    for (size_t i = 0; i < count; i++) {
        fputs("</tr>\n<tr>", out);
        for (size_t j = 0; j < width; j++)
            write_cell(&rows[i], shown[j], out);
    }
    fputs("</tr></table></div>", out);
    if (absent.length)
        fprintf(out, "<p class=\"note\">Not measured: %s.</p>", absent.data);
}

/* Writes nothing if there are no rows, and frees them. */
static void write_table(const struct table *table, struct rows rows, bool is_folded, FILE *out)
{
    size_t count = rows.count;

    if (!count)
        return;
    if (count > MOST_ROWS && keep_extremes(table, rows.items, count))
        fprintf(out, "<details><summary>The %d of %zu %s with the lowest and highest %s</summary>",
                MOST_ROWS, count, table->things, table->sort_key);
    else if (count > MOST_ROWS)
        fprintf(out, "<details><summary>The first %d of %zu %s</summary>", MOST_ROWS, count,
                table->things);
    else if (is_folded)
        fprintf(out, "<details><summary>The figures of all %s (%zu)</summary>", table->things,
                count);
    write_grid(table, rows.items, count < MOST_ROWS ? count : MOST_ROWS, out);
    if (is_folded || count > MOST_ROWS)
        fputs("</details>", out);
    free(rows.items);
}

static void add_rows(struct rows *rows, json_object *holder, const char *key, json_object *world)
{
    for (size_t i = 0; i < rf_json_count(holder, key); i++) {
        struct row row = {rf_json_item(holder, key, i), world, rows->count, NAN};

        *RF_APPEND(rows->items, rows->count) = row;
    }
}

void rf_html_epoch_table(const struct rf_page *page)
{
    struct rows epochs = {0};

    add_rows(&epochs, page->report, "epochs", NULL);
    write_table(&epoch_table, epochs, true, page->out);
}

void rf_html_tables(const struct rf_page *page)
{
    size_t worlds = rf_json_count(page->report, "worlds");
    struct rows ranks = {0}, devices = {0};
    FILE *out = page->out;

    for (size_t i = 0; i < worlds; i++) {
        json_object *world = rf_json_item(page->report, "worlds", i);

        add_rows(&ranks, world, "ranks", world);
    }
    if (ranks.count) {
        rf_html_section(
            "ranks", "Ranks",
            "CPU wait is time spent ready to run, without a CPU. Peak memory includes the "
            "workers.",
            out);
        write_table(&rank_table, ranks, ranks.count > OPEN_ROWS, out);
        fputs("</section>\n", out);
    }
    add_rows(&devices, page->report, "devices", NULL);
    if (!devices.count && !worlds)
        return;
    rf_html_section("devices", "Devices",
                    devices.count
                        ? "Utilisation is the share of time in which a kernel ran, even one that "
                          "only waited. SM activity is the share of the GPU that was at work."
                        : "Not measured: NVML told nothing about this job's GPUs.",
                    out);
    write_table(&device_table, devices, devices.count > OPEN_ROWS, out);
    fputs("</section>\n", out);
}
