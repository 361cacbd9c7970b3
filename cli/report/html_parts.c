#include "cli/report/html_parts.h"

#include <math.h>
#include <string.h>

enum {
    LONGEST_NAME = 120,
    PIECE = 400 /* fits a message */
};

size_t rf_html_count(json_object *object, const char *key)
{
    json_object *array = json_object_object_get(object, key);

    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

json_object *rf_html_item(json_object *object, const char *key, size_t index)
{
    return index < rf_html_count(object, key)
               ? json_object_array_get_idx(json_object_object_get(object, key), index)
               : NULL;
}

size_t rf_html_rank_count(json_object *report)
{
    size_t count = 0;

    for (size_t i = 0; i < rf_html_count(report, "worlds"); i++)
        count += rf_html_count(rf_html_item(report, "worlds", i), "ranks");
    return count;
}

/* Writes whole letters, up to `most` bytes, and returns what is left. */
static const char *write_piece(const char *text, size_t most, FILE *out)
{
    size_t length = strnlen(text, most);
    struct rf_message printable;

    while (length > most - 3 && (text[length] & 0xc0) == 0x80)
        length--;
    rf_message_set(&printable, "%.*s", (int)length, text);
    for (const char *letter = printable.text; *letter; letter++) {
        if (strchr("&<>\"'", *letter))
            fprintf(out, "&#%d;", *letter);
        else
            fputc(*letter, out);
    }
    return text + length;
}

void rf_html_text(const char *text, FILE *out)
{
    while (text && *text)
        text = write_piece(text, PIECE, out);
}

void rf_html_name(const char *name, FILE *out)
{
    if (name && *write_piece(name, LONGEST_NAME, out))
        fputs("…", out);
}

/* Three digits, or all before the point. */
static struct rf_figure with_unit(double value, const char *unit)
{
    struct rf_figure figure = {RF_NOT_MEASURED};

    if (value > 0 && value < 0.01)
        snprintf(figure.text, sizeof(figure.text), "&lt;0.01%s", unit);
    else if (isfinite(value))
        snprintf(figure.text, sizeof(figure.text), "%.*g%s", fabs(value) < 100 ? 3 : 15,
                 fabs(value) < 100 ? round(value * 100) / 100 + 0.0 : round(value), unit);
    return figure;
}

struct rf_figure rf_figure_number(double value)
{
    return with_unit(value, "");
}

struct rf_figure rf_figure_percent(double fraction)
{
    if (fraction > 1e-9 && fraction < 0.005)
        return (struct rf_figure){"&lt;1%"};
    return with_unit(round(fraction * 100), "%");
}

struct rf_figure rf_figure_seconds(double seconds)
{
    struct rf_figure figure;
    struct rf_text text = rf_text_in(figure.text, sizeof(figure.text));
    bool in_hours = seconds >= 3599.5;
    double small = round(in_hours ? seconds / 60 : seconds);

    if (!(seconds >= 100 && seconds < 1e12))
        return with_unit(seconds, " s");
    rf_text_add(&text, "%.0f %s", floor(small / 60), in_hours ? "h" : "min");
    if (fmod(small, 60) > 0)
        rf_text_add(&text, " %.0f %s", fmod(small, 60), in_hours ? "min" : "s");
    return figure;
}

struct rf_figure rf_figure_bytes(double bytes)
{
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB", " PiB"};
    size_t unit = 0;

    for (; bytes >= 1024 && unit + 1 < sizeof(units) / sizeof(*units); unit++)
        bytes /= 1024;
    return with_unit(bytes, units[unit]);
}

struct rf_figure rf_figure_gpu_time(double seconds, double total)
{
    return total >= 7200 ? with_unit(seconds / 3600, " GPU-h") : with_unit(seconds, " GPU-s");
}

double rf_html_share(double fraction)
{
    return fraction > 0 ? 100 * fmin(fraction, 1) : 0;
}

double rf_html_tick_step(double least)
{
    double power = pow(10, floor(log10(least))), digit = least / power;

    return power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
}

void rf_html_section(const char *id, const char *heading, const char *explanation, FILE *out)
{
    fprintf(out, "<section id=\"%s\"><h2>%s</h2><p class=\"note\">%s</p>\n", id, heading,
            explanation);
}
