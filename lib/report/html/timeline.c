/* The page's chart of GPUs against time. Its layout is in percentages and not a scaled picture, so
 * that its text keeps its size on a phone. */
#include <string.h>

#include "lib/report/html/lanes.h"
#include "lib/report/html/parts.h"

enum {
    MOST_BLOCKS = 1000,
    MOST_NAMED_LANES = 32,
    MOST_RUNGS = 64,
    MOST_TICKS = 7,
    /* in CSS pixels */
    TALLEST_LANE = 34,
    LOWEST_LANE = 19,
    CHART_HEIGHT = 256,
    TEXT_HEIGHT = 15
};

struct chart {
    struct rf_lanes all;
    double lane_height;
};

static double across(const struct chart *chart, double seconds)
{
    return rf_html_share(seconds / (chart->all.end - chart->all.start));
}

static void write_lane_name(const struct chart *chart, const struct rf_lane *lane, bool names_node,
                            FILE *out)
{
    /* A UUID's first digits tell a node's GPUs apart. */
    struct rf_message gpu =
        rf_message_of(strncmp(lane->gpu, "GPU-", 4) == 0 ? "%.10s" : "GPU %.10s", lane->gpu);

    if (names_node && *lane->node)
        fprintf(out, "<bdi>%s</bdi>", rf_html_name(lane->node).text);
    if (chart->lane_height >= TEXT_HEIGHT)
        fprintf(out, "<small>%s</small>", rf_html_name(gpu.text).text);
}

static void write_lane_names(const struct chart *chart, size_t unused, FILE *out)
{
    const struct rf_lanes *all = &chart->all;
    double free_from = 0;

    fputs("<div class=\"lanes\">", out);
    for (size_t i = 0; i < all->lane_count + (unused > 0); i++) {
        double top = (double)i * chart->lane_height;
        bool is_used = i < all->lane_count;
        bool begins_node =
            is_used && (i == 0 || strcmp(all->lanes[i].node, all->lanes[i - 1].node) != 0);

        if (top < free_from || (chart->lane_height < TEXT_HEIGHT && is_used && !begins_node))
            continue;
        fprintf(out, "<span style=\"top:%.1fpx\">", top);
        if (is_used)
            write_lane_name(chart, &all->lanes[i], begins_node, out);
        else
            fprintf(out, "<small>%zu unused</small>", unused);
        fputs("</span>", out);
        free_from = top + (chart->lane_height < TEXT_HEIGHT ? 2 * TEXT_HEIGHT : 0);
    }
    fputs("</div>\n", out);
}

static void write_block(const struct rf_page *page, const struct chart *chart,
                        const struct rf_block *block)
{
    json_object *world = rf_json_item(page->report, "worlds", block->world);
    const char *series = rf_html_series_of(world);
    double seconds = block->end - block->start, startup = block->first_batch - block->start;
    double top = floor((double)block->lane * chart->lane_height); /* or seams would show */
    double height = ceil((double)(block->lane + block->lane_count) * chart->lane_height) - top;
    double rung = rf_json_number(world, "rung"), duty = rf_json_number(world, "duty");
    FILE *out = page->out;

    fprintf(out,
            "<div class=\"block c%zu\" style=\"left:%.2f%%;width:%.2f%%;top:%.0fpx;height:%.0fpx\" "
            "title=\"%s",
            rf_html_colour_of(page, series), across(chart, block->start - chart->all.start),
            across(chart, seconds), top, height, rf_html_name(series).text);
    if (!isnan(rung))
        fprintf(out, ", rung %s", rf_figure_number(rung).text);
    fprintf(out, ": %s, duty %s\">", rf_figure_seconds(seconds).text, rf_figure_percent(duty).text);
    if (startup > 0)
        fprintf(out, "<i style=\"width:%.1f%%\"></i>", rf_html_share(startup / seconds));
    if (height >= TEXT_HEIGHT && across(chart, seconds) >= 5) {
        fprintf(out, "<bdi>%s</bdi>", rf_html_name(series).text);
        if (height >= 3 * TEXT_HEIGHT && !isnan(duty))
            fprintf(out, "<span>duty %s</span>", rf_figure_percent(duty).text);
    }
    fputs("</div>\n", out);
}

static void write_rungs(json_object *report, const struct chart *chart, FILE *out)
{
    size_t count = rf_json_count(report, "rungs");

    fprintf(out, "<div class=\"rungs%s\">", count ? " some" : "");
    for (size_t rung = 1; rung <= count && rung <= MOST_RUNGS; rung++) {
        double start = NAN, end = NAN;

        for (size_t i = 0; i < chart->all.block_count; i++) {
            const struct rf_block *block = &chart->all.blocks[i];

            if (rf_json_number(rf_json_item(report, "worlds", block->world), "rung") ==
                (double)rung) {
                start = fmin(start, block->start);
                end = fmax(end, block->end);
            }
        }
        if (end > start)
            fprintf(out, "<span style=\"left:%.2f%%;width:%.2f%%\">rung %zu</span>",
                    across(chart, start - chart->all.start), across(chart, end - start), rung);
    }
    fputs("</div>\n", out);
}

static void write_time_axis(const struct chart *chart, FILE *out)
{
    double span = chart->all.end - chart->all.start;
    double unit = span > 3 * 3600 ? 3600 : span > 3 * 60 ? 60 : 1;
    double step = rf_html_tick_step(span / unit / MOST_TICKS);

    fputs("<div class=\"axis\">", out);
    for (int i = 0; i <= MOST_TICKS && i * step * unit <= span; i++)
        fprintf(out, "<span style=\"left:%.2f%%\">%g %s</span>", across(chart, i * step * unit),
                i * step,
                unit == 1    ? "s"
                : unit == 60 ? "min"
                             : "h");
    fputs("</div>\n", out);
}

static void write_chart(const struct rf_page *page, struct chart *chart)
{
    double gpus = rf_json_number(page->report, "gpus");
    size_t used = chart->all.lane_count;
    /* A rank may drive several GPUs. */
    double spare = gpus - fmax((double)used, rf_json_number(page->report, "gpus_used"));
    size_t unused = spare > 0 && gpus < 1e6 ? (size_t)spare : 0;
    double lanes = (double)(used + unused);
    FILE *out = page->out;

    chart->lane_height = lanes > MOST_NAMED_LANES
                             ? CHART_HEIGHT / lanes
                             : fmax(LOWEST_LANE, fmin(TALLEST_LANE, floor(CHART_HEIGHT / lanes)));
    fprintf(out, "<div class=\"timeline%s\" style=\"--lane:%.1fpx\">",
            chart->lane_height < TEXT_HEIGHT ? " dense" : "",
            fmax(chart->lane_height, TEXT_HEIGHT));
    write_rungs(page->report, chart, out);
    write_lane_names(chart, unused, out);
    fprintf(out, "<div class=\"track\" style=\"height:%.0fpx\">\n", chart->lane_height * lanes);
    for (size_t i = 0; i < chart->all.block_count; i++)
        write_block(page, chart, &chart->all.blocks[i]);
    fputs("</div>", out);
    write_time_axis(chart, out);
    fputs("</div>", out);
}

void rf_html_timeline(const struct rf_page *page)
{
    struct chart chart = {.all = rf_lanes_make(page->report, MOST_BLOCKS)};
    FILE *out = page->out;

    if (chart.all.block_count) {
        rf_html_section("gpus", "GPUs over time",
                        "A lane for each GPU; ranks that share one have a lane each.", out);
        write_chart(page, &chart);
        fputs("<ul class=\"keys\">", out);
        rf_html_series_keys(page);
        fputs("<li><i class=\"starting\"></i>before the first batch</li>"
              "<li><i class=\"vacant\"></i>no rank running</li></ul>",
              out);
        if (chart.all.left_out)
            fprintf(out, "<p class=\"note\">The %zu smallest blocks are not drawn.</p>",
                    chart.all.left_out);
        fputs("</section>\n", out);
    }
    rf_lanes_clear(&chart.all);
}
