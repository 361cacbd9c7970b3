#include "lib/base/cells.h"

#include <locale.h>
#include <stdbool.h>
#include <string.h>
#include <wchar.h>

/* Moves past one letter, and returns the columns that a terminal gives it. */
static uint32_t skip_letter(const char **text)
{
    static locale_t utf8;
    locale_t before;
    wchar_t letter = 0;
    size_t length;
    int columns;

    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    before = uselocale(utf8);
    length = mbrtowc(&letter, *text, strnlen(*text, 4), &(mbstate_t){0});
    columns = length <= 4 ? wcwidth(letter) : 1;
    uselocale(before);
    *text += length <= 4 ? length : 1;
    return columns < 0 ? 2
                       : (uint32_t)columns; /* What libc does not know yet is most often emoji. */
}

uint32_t rf_columns_of(const char *text)
{
    uint32_t count = 0;

    while (*text)
        count += skip_letter(&text);
    return count;
}

struct rf_cell rf_cell_of(const char *name, uint32_t width)
{
    bool is_cut = rf_columns_of(name) > width;
    const char *end = name;
    struct rf_cell cell;
    uint32_t used = 0;

    for (const char *next = name; *next; end = next) {
        uint32_t columns = skip_letter(&next);

        if (used + columns + is_cut > width)
            break;
        used += columns;
    }
    snprintf(cell.text, sizeof(cell.text), "%.*s%-*s", (int)(end - name), name, (int)(width - used),
             is_cut ? "~" : "");
    return cell;
}

void rf_print_csv_text(FILE *csv, const char *text)
{
    char first = text[strspn(text, " \t\r\n")];

    fputs(first && strchr("=+-@", first) ? "\"'" : "\"", csv);
    for (; *text; text++)
        fprintf(csv, *text == '"' ? "\"%c" : "%c", *text);
    fputc('"', csv);
}
