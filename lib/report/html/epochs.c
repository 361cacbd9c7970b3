/* The page's chart of duty per epoch. It has rows for one epoch, columns for one short series, and
 * otherwise a line for each series. */
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/report/html/parts.h"

enum {
    MOST_ROWS = 24,
    MOST_COLUMNS = 48,
    LABELLED_COLUMNS = 10,
    MOST_TICKS = 8,
    MOST_DOTS = 400,
    POINTS_IN_A_LINE = 500,
    POINTS_IN_ALL = 8000,
    MOST_LINES = 500
};

struct point {
    json_object *item;
    const char *series;
    size_t colour, order;
    double epoch, duty;
};

struct plot {
    struct point *points;
    size_t count, series_count;
    double first_epoch, last_epoch;
};

/* The grey series come first, so that the coloured ones are drawn over them. */
static int by_series(const void *left, const void *right)
{
    const struct point *a = left, *b = right;
    int order = a->colour == b->colour ? strverscmp(a->series, b->series)
                                       : RF_COMPARE(b->colour, a->colour);

    return order ? order : RF_COMPARE(a->order, b->order);
}

static struct plot gather(const struct rf_page *page)
{
    size_t count = rf_json_count(page->report, "epochs");
    struct plot plot = {rf_allocate(count, sizeof(*plot.points)), 0, 0, NAN, NAN};

    for (size_t i = 0; i < count; i++) {
        json_object *item = rf_json_item(page->report, "epochs", i);
        const char *series = rf_html_series_of(item);
        double epoch = rf_json_number(item, "epoch");

        if (!isfinite(epoch))
            continue;
        plot.points[plot.count++] = (struct point){item, series, rf_html_colour_of(page, series),
                                                   i,    epoch,  rf_json_number(item, "duty")};
        plot.first_epoch = fmin(plot.first_epoch, epoch);
        plot.last_epoch = fmax(plot.last_epoch, epoch);
    }
    return plot;
}

static void group_by_series(struct plot *plot)
{
    qsort(plot->points, plot->count, sizeof(*plot->points), by_series);
    for (size_t i = 0; i < plot->count; i++)
        plot->series_count +=
            i == 0 || strcmp(plot->points[i].series, plot->points[i - 1].series) != 0;
}

/* Rows suit a single epoch, where a line would have no length. */
static void write_rows(const struct rf_page *page, const struct plot *plot)
{
    FILE *out = page->out;

    for (const struct point *point = plot->points; point < plot->points + plot->count; point++) {
        fprintf(out,
                "<div class=\"row\"><span><i class=\"c%zu\"></i><bdi>%s</bdi> <small>epoch "
                "%s</small></span>",
                point->colour, rf_html_name(point->series).text,
                rf_figure_number(point->epoch).text);
        rf_html_ledger_row(point->item, out);
    }
    rf_html_ledger_keys(page);
}

static void begin_plot(FILE *out)
{
    fputs("<div class=\"plot\"><div class=\"scale\">", out);
    for (int percent = 100; percent >= 0; percent -= 25)
        fprintf(out, "<span>%d%%</span>", percent);
    fputs("</div>", out);
}

static void write_columns(const struct rf_page *page, const struct plot *plot)
{
    size_t label_every = (plot->count + LABELLED_COLUMNS - 1) / LABELLED_COLUMNS;
    FILE *out = page->out;

    begin_plot(out);
    fputs("<div class=\"area stacks\">", out);
    for (size_t i = 0; i < plot->count; i++) {
        const struct point *point = &plot->points[i];

        fputs("<div>", out);
        if (!(rf_json_number(json_object_object_get(point->item, "ledger"), "total") > 0))
            fputs("<i class=\"not_measured\" style=\"flex:1\" title=\"" RF_NOT_MEASURED "\"></i>",
                  out);
        else
            rf_html_ledger_parts(json_object_object_get(point->item, "ledger"), out);
        if (label_every == 1 && !isnan(point->duty))
            fprintf(out, "<b>%s</b>", rf_figure_percent(point->duty).text);
        if (i % label_every == 0)
            fprintf(out, "<span>%s</span>", rf_figure_number(point->epoch).text);
        fputs("</div>\n", out);
    }
    fputs("</div><div class=\"axis\"></div></div>", out);
    rf_html_ledger_keys(page);
}

static double x_of(const struct plot *plot, double epoch)
{
    double span = plot->last_epoch - plot->first_epoch;

    return span > 0 ? 2 + 0.96 * rf_html_share((epoch - plot->first_epoch) / span) : 50;
}

static double y_of(const struct point *point)
{
    return 100 - rf_html_share(point->duty);
}

/* A run of points with no hole and no step back. Of each `stride` of them the lowest and the
 * highest are drawn, so that one slow epoch in a thousand still shows. */
static void write_stroke(const struct plot *plot, const struct point *points, size_t count,
                         size_t stride, FILE *out)
{
    fprintf(out, "M%.2f %.1f", x_of(plot, points->epoch), y_of(points));
    for (size_t from = 1; from < count; from += stride) {
        size_t low = from, high = from;

        for (size_t i = from; i < count && i < from + stride; i++) {
            low = points[i].duty < points[low].duty ? i : low;
            high = points[i].duty > points[high].duty ? i : high;
        }
        for (size_t i = from; i < count && i < from + stride; i++)
            if (i == low || i == high || i + 1 == count)
                fprintf(out, " %.2f %.1f", x_of(plot, points[i].epoch), y_of(&points[i]));
    }
    if (count == 1)
        fputs("h.01", out);
}

static void write_line(const struct plot *plot, const struct point *points, size_t count, FILE *out)
{
    size_t stride = 1 + 2 * plot->count / POINTS_IN_ALL;

    if (stride < 1 + 2 * count / POINTS_IN_A_LINE)
        stride = 1 + 2 * count / POINTS_IN_A_LINE;
    fprintf(out, "<path class=\"c%zu\" d=\"", points->colour);
    for (size_t from = 0, to; from < count; from = to) {
        to = from + 1;
        if (isnan(points[from].duty))
            continue;
        while (to < count && !isnan(points[to].duty) && points[to].epoch >= points[to - 1].epoch)
            to++;
        write_stroke(plot, points + from, to - from, stride, out);
    }
    fprintf(out, "\"><title>%s</title></path>\n", rf_html_name(points->series).text);
}

static void write_dots(const struct plot *plot, FILE *out)
{
    for (const struct point *point = plot->points; point < plot->points + plot->count; point++)
        if (!isnan(point->duty))
            fprintf(out,
                    "<i class=\"dot c%zu\" style=\"left:%.2f%%;top:%.1f%%\" title=\"%s epoch %s: "
                    "%s\"></i>\n",
                    point->colour, x_of(plot, point->epoch), y_of(point),
                    rf_html_name(point->series).text, rf_figure_number(point->epoch).text,
                    rf_figure_percent(point->duty).text);
}

static void write_epoch_axis(const struct plot *plot, FILE *out)
{
    double step = rf_html_tick_step(fmax((plot->last_epoch - plot->first_epoch) / MOST_TICKS, 1));
    double first = ceil(plot->first_epoch / step) * step;

    fputs("<div class=\"axis\">", out);
    for (int i = 0; i <= MOST_TICKS && first + i * step <= plot->last_epoch; i++)
        fprintf(out, "<span style=\"left:%.2f%%\">%s</span>", x_of(plot, first + i * step),
                rf_figure_number(first + i * step).text);
    fputs("</div>", out);
}

static void write_lines(const struct rf_page *page, const struct plot *plot)
{
    size_t left = plot->series_count;
    FILE *out = page->out;

    begin_plot(out);
    fputs("<div class=\"area\"><svg viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\" "
          "role=\"img\" aria-label=\"Duty per epoch; the table below has the figures\">\n",
          out);
    for (size_t from = 0, to; from < plot->count; from = to) {
        for (to = from + 1;
             to < plot->count && strcmp(plot->points[to].series, plot->points[from].series) == 0;)
            to++;
        if (left-- <= MOST_LINES)
            write_line(plot, plot->points + from, to - from, out);
    }
    fputs("</svg>", out);
    if (plot->count <= MOST_DOTS && plot->last_epoch - plot->first_epoch <= MOST_COLUMNS)
        write_dots(plot, out);
    fputs("</div>", out);
    write_epoch_axis(plot, out);
    fputs("</div><ul class=\"keys\">", out);
    rf_html_series_keys(page);
    fputs("</ul>", out);
    if (plot->series_count > MOST_LINES)
        fprintf(out, "<p class=\"note\">%zu grey lines are not drawn.</p>",
                plot->series_count - MOST_LINES);
}

void rf_html_epochs(const struct rf_page *page)
{
    struct plot plot = gather(page);

    rf_html_section("epochs", "Duty per epoch",
                    plot.count ? "The share of each epoch's steady state that was compute."
                               : "Not measured: no training loop was seen.",
                    page->out);
    if (plot.count && plot.first_epoch == plot.last_epoch && plot.count <= MOST_ROWS) {
        write_rows(page, &plot);
    } else if (plot.count) {
        group_by_series(&plot);
        if (plot.series_count == 1 && plot.count <= MOST_COLUMNS)
            write_columns(page, &plot);
        else
            write_lines(page, &plot);
    }
    rf_html_epoch_table(page);
    fputs("</section>\n", page->out);
    free(plot.points);
}
