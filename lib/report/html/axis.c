#include "lib/report/html/axis.h"

#include <string.h>

#include "lib/base/allocate.h"
#include "lib/report/html/parts.h"

#define NOT_GIVEN "not given"

enum {
    MARGIN = 9, /* in percent; what is not on the scale is marked there */
    MOST_TICKS = 7,
    MOST_NUMBERED_LEVELS = 10,
    LETTERS_ACROSS = 40,
    LOG_RATIO = 5,
    OUTLIER_SPREADS = 10
};

static double number_of(const char *text)
{
    char *end = NULL;
    double value = text ? strtod(text, &end) : NAN;

    return isfinite(value) && end != text && !*end ? value : NAN;
}

static int by_value(const void *left, const void *right)
{
    return RF_COMPARE(*(const double *)left, *(const double *)right);
}

/* Numbers come first. */
static int by_level(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    int order = RF_COMPARE(fmin(number_of(a), INFINITY), fmin(number_of(b), INFINITY));

    return order ? order : strverscmp(a, b);
}

/* 1e-3 and 0.001 are one level. */
static size_t level_of(const struct rf_axis *axis, const char *text)
{
    size_t i = 0;

    while (i < axis->level_count && strcmp(axis->levels[i], text) != 0 &&
           number_of(axis->levels[i]) != number_of(text))
        i++;
    return i;
}

struct rf_axis rf_axis_of_texts(const char *const *texts, size_t count, const char *scale)
{
    struct rf_axis axis = {rf_span_is(rf_span_of(scale), "log"), NAN, NAN, 0, {0}};
    size_t words = 0, small = 0;
    bool has_more = false;

    for (size_t i = 0; i < count; i++) {
        const char *level = texts[i] ? texts[i] : NOT_GIVEN;
        double value = number_of(texts[i]);

        words += texts[i] && isnan(value);
        axis.low = fmin(axis.low, axis.is_log && value <= 0 ? NAN : value);
        axis.high = fmax(axis.high, value);
        if (level_of(&axis, level) == RF_MOST_LEVELS - 1)
            has_more = true;
        else if (level_of(&axis, level) == axis.level_count)
            axis.levels[axis.level_count++] = level;
    }
    qsort(axis.levels, axis.level_count, sizeof(*axis.levels), by_level);
    if (has_more)
        axis.levels[axis.level_count++] = "others";
    if (axis.low < axis.high && (scale || (!words && axis.level_count > MOST_NUMBERED_LEVELS)))
        axis.level_count = 0;
    /* Values that grow by factors crowd the lower end of a linear scale. */
    for (size_t i = 0; i < count; i++)
        small += number_of(texts[i]) < axis.high / 4;
    axis.is_log |= !scale && axis.low > 0 && axis.high >= LOG_RATIO * axis.low && 2 * small > count;
    return axis;
}

struct rf_axis rf_axis_of_metric(double *values, size_t count, bool maximise)
{
    double sign = maximise ? -1 : 1, spread;
    size_t quartile = 3 * count / 4;
    struct rf_axis axis = {0};

    if (!count)
        return axis;
    for (size_t i = 0; i < count; i++)
        values[i] *= sign;
    qsort(values, count, sizeof(*values), by_value);
    spread = values[quartile] - values[0];
    while (spread > 0 && values[count - 1] > values[quartile] + OUTLIER_SPREADS * spread)
        count--;
    axis.low = fmin(sign * values[0], sign * values[count - 1]);
    axis.high = fmax(sign * values[0], sign * values[count - 1]);
    axis.is_log = !maximise && axis.low > 0 && axis.high >= LOG_RATIO * axis.low;
    return axis;
}

static double place_of(const struct rf_axis *axis, double value)
{
    double share = axis->is_log ? log(value / axis->low) / log(axis->high / axis->low)
                                : (value - axis->low) / (axis->high - axis->low);

    return axis->low == axis->high ? 50 : MARGIN + (100 - 2 * MARGIN) * share;
}

double rf_axis_place(const struct rf_axis *axis, double value)
{
    return value >= axis->low && value <= axis->high ? place_of(axis, value) : NAN;
}

double rf_axis_place_text(const struct rf_axis *axis, const char *text)
{
    if (!axis->level_count)
        return rf_axis_place(axis, number_of(text));
    return (rf_min(level_of(axis, text ? text : NOT_GIVEN), axis->level_count - 1) + 0.5) * 100 /
           (double)axis->level_count;
}

static void write_tick(const struct rf_axis *axis, double value, const char *side, FILE *out)
{
    double place = place_of(axis, value);

    if (place >= 2 && place <= 95)
        fprintf(out, "<span style=\"%s:%.1f%%\">%.*g</span>", side, place, axis->is_log ? 5 : 7,
                value + 0.0);
}

void rf_axis_write(const struct rf_axis *axis, const char *side, FILE *out)
{
    double decades = axis->is_log ? log10(axis->high) - log10(axis->low) : 0;
    double step = rf_html_tick_step((axis->high - axis->low) / MOST_TICKS);
    size_t longest = 0;

    for (size_t i = 0; i < axis->level_count; i++)
        longest = rf_max(longest, strlen(axis->levels[i]));
    for (size_t i = 0; i < axis->level_count; i++) {
        fprintf(out, "<bdi class=\"%s\" title=\"%s\">",
                axis->level_count > 3 && (longest + 1) * axis->level_count > LETTERS_ACROSS
                    ? "upright"
                    : "level",
                rf_html_name(axis->levels[i]).text);
        fprintf(out, "%s</bdi>", rf_html_name(axis->levels[i]).text);
    }
    if (axis->level_count)
        return;
    if (axis->low == axis->high)
        write_tick(axis, axis->low, side, out);
    for (int i = 0; i <= MOST_TICKS && axis->low < axis->high; i++) {
        double power = pow(10, floor(log10(axis->low)) + i * ceil(decades / (MOST_TICKS - 2)));

        write_tick(axis, decades < 1 ? (round(axis->low / step) + i) * step : power, side, out);
        if (decades >= 1 && decades < 2.5)
            write_tick(axis, 3 * power, side, out);
    }
}
