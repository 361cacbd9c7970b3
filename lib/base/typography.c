#include "lib/base/typography.h"

#include <ctype.h>
#include <string.h>

#include "lib/base/arithmetic.h"
#include "lib/base/text.h"

static const struct {
    const char *typed;
    char plain;
} look_alikes[] = {
    {"\u00a0", ' '},  {"\u2002", ' '},  {"\u2003", ' '}, {"\u2007", ' '}, {"\u2009", ' '},
    {"\u202f", ' '},  {"\u3000", ' '},  {"\ufeff", 0},   {"\u200b", 0},   {"\u200e", 0},
    {"\u2060", 0},    {"\u201c", '"'},  {"\u201d", '"'}, {"\u201e", '"'}, {"\u2018", '\''},
    {"\u2019", '\''}, {"\u201a", '\''}, {"\u2013", '-'},
};

size_t rf_plain_letter(const char *at, char *plain)
{
    *plain = *at;
    for (size_t i = 0; (unsigned char)*at > 127 && i < RF_COUNT_OF(look_alikes); i++) {
        if (strncmp(at, look_alikes[i].typed, strlen(look_alikes[i].typed)) == 0) {
            *plain = look_alikes[i].plain;
            return strlen(look_alikes[i].typed);
        }
    }
    return 1;
}

/* The quote that is open on this line. */
struct quote {
    char letter; /* 0 if none is */
    bool is_curly;
};

/* Each of these two copies a letter or two to `*to`, and returns how many bytes it has read. */
static size_t copy_quoted(const char *at, char **to, struct quote *quote)
{
    char plain;
    size_t length = rf_plain_letter(at, &plain);

    /* Before a letter, a curly quote is an apostrophe. */
    if (length > 1 && quote->is_curly && plain == quote->letter &&
        !isalnum((unsigned char)at[length])) {
        *(*to)++ = plain;
        quote->letter = 0;
        return length;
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
    char plain;
    size_t length = rf_plain_letter(at, &plain);

    if (begins_word && (plain == '"' || plain == '\'')) {
        *quote = (struct quote){plain, length > 1};
    } else if (length == 1 || (plain && plain != ' ')) { /* A dash may stand for - or for --. */
        *(*to)++ = *at;
        return 1;
    }
    if (plain)
        *(*to)++ = plain;
    return length;
}

size_t rf_typography_undo(char *text, size_t size)
{
    struct quote quote = {0};
    char *to = text;

    for (char *at = text; at < text + size;) {
        if ((to == text || to[-1] == '\n') && strncmp(at, "```", 3) == 0)
            *at = '#';
        at += quote.letter
                  ? copy_quoted(at, &to, &quote)
                  : copy_unquoted(at, &to, to == text || strchr(" \t\r\n[{,:=", to[-1]), &quote);
    }
    *to = '\0';
    return (size_t)(to - text);
}
