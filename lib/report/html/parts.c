#include "lib/report/html/parts.h"

#include <string.h>

enum {
    LONGEST_NAME = 120,
    PIECE = 400 /* That fits a message, and once escaped an rf_markup. */
};

/* Escapes whole letters, up to `most` bytes, and returns what is left. */
static const char *escape(const char *text, size_t most, struct rf_markup *markup)
{
    struct rf_text out = rf_text_in(markup->text, sizeof(markup->text));
    size_t length = strnlen(text, most);
    struct rf_message printable;

    while (length > most - 3 && (text[length] & 0xc0) == 0x80)
        length--;
    rf_message_set(&printable, "%.*s", (int)length, text);
    for (const char *letter = printable.text; *letter; letter++)
        rf_text_add(&out, strchr("&<>\"'", *letter) ? "&#%d;" : "%c", *letter);
    return text + length;
}

void rf_html_text(const char *before, const char *text, const char *after, FILE *out)
{
    if (!text)
        return;
    fputs(before, out);
    for (struct rf_markup markup; *text; fputs(markup.text, out))
        text = escape(text, PIECE, &markup);
    fputs(after, out);
}

struct rf_markup rf_html_name(const char *name)
{
    struct rf_markup markup;

    if (*escape(name ? name : "", LONGEST_NAME, &markup))
        memcpy(strchr(markup.text, '\0'), "…", sizeof("…"));
    return markup;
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

void rf_html_begin(const char *title, FILE *out)
{
    fputs("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" "
          "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>",
          out);
    fprintf(out, "%s · rankfit report</title>\n<style>\n%s</style></head>\n<body>\n",
            rf_html_name(title).text, rf_html_style);
}
