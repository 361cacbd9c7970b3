#include "lib/report/html_parts.h"

#include <math.h>
#include <string.h>

enum {
    LONGEST_NAME = 120,
    PIECE = 400 /* fits a message */
};

size_t rf_html_rank_count(json_object *report)
{
    size_t count = 0;

    for (size_t i = 0; i < rf_json_count(report, "worlds"); i++)
        count += rf_json_count(rf_json_item(report, "worlds", i), "ranks");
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
