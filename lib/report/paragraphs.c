#include "lib/report/paragraphs.h"

#include <string.h>

#include "lib/base/allocate.h"

#define INDENT "  "

/* The bytes that go on one row of `columns`: up to a space in its second half. */
static size_t row_length(const char *text, size_t columns)
{
    size_t length = 0, at_space = 0, used = 0;

    for (; text[length]; length++) {
        unsigned char byte = (unsigned char)text[length];

        /* From U+3000 on, most letters take two columns. Bars and dashes lie below that. */
        used += byte >= 0xe3 ? 2 : (byte & 0xc0) != 0x80;
        if (byte == ' ' && used > columns / 2)
            at_space = length;
        if (used > columns)
            return at_space ? at_space : length;
    }
    return length;
}

void rf_paragraphs_add(struct rf_paragraphs *screen, enum rf_importance importance,
                       const char *format, ...)
{
    struct rf_paragraph *paragraph = RF_APPEND(screen->paragraphs, screen->count);
    size_t size = 2 * sizeof(struct rf_message);
    struct rf_text wrapped = rf_text_in(rf_allocate(size, 1), size);
    struct rf_message line;
    const char *rest = line.text;
    va_list arguments;

    va_start(arguments, format);
    rf_message_set_list(&line, format, arguments);
    va_end(arguments);
    do {
        const char *indent = paragraph->rows++ ? INDENT : "";
        size_t length = row_length(rest, RF_SCREEN_COLUMNS - strlen(indent));

        rf_text_add(&wrapped, "%s%.*s\n", indent, (int)length, rest);
        rest += length + strspn(rest + length, " ");
    } while (*rest);
    paragraph->text = wrapped.data;
    paragraph->importance = importance;
}

void rf_paragraphs_write(struct rf_paragraphs *screen, FILE *out)
{
    size_t rows = 0;

    for (size_t i = 0; i < screen->count; i++)
        rows += screen->paragraphs[i].rows;
    for (enum rf_importance level = RF_DETAIL; level > RF_ESSENTIAL; level--) {
        for (size_t i = screen->count; i-- > 0 && rows > RF_SCREEN_ROWS;) {
            if (screen->paragraphs[i].importance == level) {
                rows -= screen->paragraphs[i].rows;
                screen->paragraphs[i].rows = 0;
            }
        }
    }
    for (size_t i = 0; i < screen->count; i++) {
        if (screen->paragraphs[i].rows)
            fputs(screen->paragraphs[i].text, out);
        free(screen->paragraphs[i].text);
    }
    free(screen->paragraphs);
    *screen = (struct rf_paragraphs){0};
}
