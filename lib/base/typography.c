#include "lib/base/typography.h"

#include <ctype.h>
#include <iconv.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/allocate.h"

static const char *const odd_spaces[] = {"\u00a0", "\u2002", "\u2003", "\u2007",
                                         "\u2009", "\u202f", "\u3000", NULL};
static const char *const invisible_marks[] = {"\ufeff", "\u200b", "\u200e", "\u2060", NULL};
static const char *const curly_doubles[] = {"\u201c", "\u201d", "\u201e", NULL};
static const char *const curly_singles[] = {"\u2018", "\u2019", "\u201a", NULL};

/* The length of the one of `marks` that is at `at`, or 0. */
static size_t mark_at(const char *at, const char *const *marks)
{
    for (; (unsigned char)*at > 127 && *marks; marks++)
        if (strncmp(at, *marks, strlen(*marks)) == 0)
            return strlen(*marks);
    return 0;
}

/* Without a byte-order mark, the first letter tells. */
static const char *wide_encoding(const char *text, size_t size)
{
    if (size < 2)
        return NULL;
    if (memcmp(text, "\xff\xfe", 2) == 0 || (text[0] && !text[1]))
        return "UTF-16LE";
    return memcmp(text, "\xfe\xff", 2) == 0 || (!text[0] && text[1]) ? "UTF-16BE" : NULL;
}

/* What cannot be converted stays as it is, for the parser to refuse. */
static char *copy_as_utf8(const char *text, size_t *size)
{
    const char *encoding = wide_encoding(text, *size);
    size_t left = *size, room = 2 * *size;
    char *copy = rf_allocate(room + 1, 1), *from = (char *)text, *to = copy;

    if (encoding) {
        iconv_t converter = iconv_open("UTF-8", encoding);

        if ((intptr_t)converter != -1) {
            iconv(converter, &from, &left, &to, &room);
            iconv_close(converter);
        }
    }
    memcpy(to, from, left);
    *size = (size_t)(to - copy) + left;
    return copy;
}

/* The quote that is open on this line. */
struct quote {
    char letter; /* 0 if none is */
    bool is_curly;
};

static const char *const *curly_forms(char letter)
{
    return letter == '"' ? curly_doubles : curly_singles;
}

/* Each of these two copies a letter or two to `*to`, and returns how many bytes it has read. */
static size_t copy_quoted(const char *at, char **to, struct quote *quote)
{
    size_t curly = quote->is_curly ? mark_at(at, curly_forms(quote->letter)) : 0;

    if (curly && !isalnum((unsigned char)at[curly])) { /* not an apostrophe */
        *(*to)++ = quote->letter;
        quote->letter = 0;
        return curly;
    }
    *(*to)++ = *at;
    if (*at == (quote->letter == '"' ? '\\' : '\'') && (at[1] == quote->letter || at[1] == *at)) {
        *(*to)++ = at[1];
        return 2;
    }
    if (*at == quote->letter || *at == '\n' || *at == '\r')
        quote->letter = 0;
    return 1;
}

static size_t copy_unquoted(const char *at, char **to, bool begins_word, struct quote *quote)
{
    size_t length = mark_at(at, invisible_marks);

    if (length)
        return length;
    length = mark_at(at, odd_spaces);
    if (length) {
        *(*to)++ = ' ';
        return length;
    }
    for (const char *letter = "\"'"; begins_word && *letter; letter++) {
        length = mark_at(at, curly_forms(*letter));
        if (length || *at == *letter) {
            *quote = (struct quote){*letter, length > 0};
            *(*to)++ = *letter;
            return length ? length : 1;
        }
    }
    *(*to)++ = *at;
    return 1;
}

char *rf_typography_undo(const char *text, size_t *size)
{
    char *copy = copy_as_utf8(text, size), *to = copy;
    struct quote quote = {0};

    /* In place: nothing grows. */
    for (char *at = copy; at < copy + *size;) {
        if ((to == copy || to[-1] == '\n') && strncmp(at, "```", 3) == 0)
            *at = '#';
        at += quote.letter
                  ? copy_quoted(at, &to, &quote)
                  : copy_unquoted(at, &to, to == copy || strchr(" \t\r\n[{,:=", to[-1]), &quote);
    }
    *to = '\0';
    *size = (size_t)(to - copy);
    return copy;
}
