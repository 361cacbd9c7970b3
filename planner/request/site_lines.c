#include "planner/request/site_lines.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/arithmetic.h"

/* What editors and web pages put in place of the plain character. Longer ones come first. */
static const struct {
    const char *found;
    const char *meant;
} look_alikes[] = {
    {"\r\n", "\n"},   {"\r", "\n"},     {"\t", " "},     {"\f", " "},     {"\x1a", ""},
    {"\ufeff", ""},   {"\u200b", ""},   {"\u00a0", " "}, {"\u202f", " "}, {"\u3000", " "},
    {"\u201c", "\""}, {"\u201d", "\""}, {"\u2018", "'"}, {"\u2019", "'"}, {"\u2013", "-"},
};

/* Surrogates are left as they are: no key or value has a use for them. */
static size_t utf16_to_utf8(struct rf_span bytes, bool big_endian, char *out)
{
    const unsigned char *in = (const unsigned char *)bytes.at;
    size_t length = 0;

    for (size_t i = 0; i + 1 < bytes.length; i += 2) {
        unsigned code = (unsigned)in[i + !big_endian] << 8 | in[i + big_endian];

        if (code < 0x80) {
            out[length++] = (char)code;
            continue;
        }
        if (code < 0x800) {
            out[length++] = (char)(0xc0 | code >> 6);
        } else {
            out[length++] = (char)(0xe0 | code >> 12);
            out[length++] = (char)(0x80 | (code >> 6 & 0x3f));
        }
        out[length++] = (char)(0x80 | (code & 0x3f));
    }
    return length;
}

/* Nothing grows, so `bytes` may lie in the reader's own text. */
static bool normalise(struct rf_site_reader *reader, struct rf_span bytes, struct rf_message *error)
{
    char *out = reader->text;

    while (bytes.length) {
        unsigned char letter = (unsigned char)bytes.at[0];
        size_t i = letter < ' ' || letter > '~' ? 0 : RF_COUNT_OF(look_alikes);

        if (letter == '\0')
            return RF_FAIL(error, "this is not text, as it holds a NUL byte; save it as UTF-8");
        while (i < RF_COUNT_OF(look_alikes) && !rf_span_skip(&bytes, look_alikes[i].found))
            i++;
        if (i < RF_COUNT_OF(look_alikes)) {
            letter = (unsigned char)look_alikes[i].meant[0];
        } else {
            bytes.at++;
            bytes.length--;
        }
        if (letter)
            *out++ = (char)letter;
        reader->line += letter == '\n';
    }
    *out = '\0';
    reader->line = 1;
    return true;
}

bool rf_site_reader_open(struct rf_site_reader *reader, struct rf_span bytes,
                         struct rf_message *error)
{
    bool big_endian = rf_span_skip(&bytes, "\xfe\xff");

    reader->line = 1;
    reader->text = reader->at = reader->line_start = calloc(2 * bytes.length + 1, 1);
    if (!reader->text)
        return RF_FAIL(error, "out of memory");
    if (big_endian || rf_span_skip(&bytes, "\xff\xfe"))
        bytes = (struct rf_span){reader->text, utf16_to_utf8(bytes, big_endian, reader->text)};
    return normalise(reader, bytes, error);
}

void rf_site_reader_close(struct rf_site_reader *reader)
{
    free(reader->text);
    reader->text = NULL;
}

/* Where the next line starts if `at` is a backslash with only a comment behind it; else NULL. */
static char *after_continuation(char *at)
{
    if (at[0] != '\\' || at[1] == '#')
        return NULL;
    at += 1 + strspn(at + 1, " ");
    if (*at == '#')
        at += strcspn(at, "\n");
    if (*at == '\n')
        return at + 1;
    return *at ? NULL : at;
}

/* The same for a part of a continued line that has been commented out, backslash and all. */
static char *after_disabled_part(char *at)
{
    char *last = at + strcspn(at, "\n") - 1;

    while (*last == ' ')
        last--;
    return after_continuation(last);
}

static void skip_space(struct rf_site_reader *reader)
{
    for (bool continued = false;; continued = true) {
        char *next_line;

        reader->at += strspn(reader->at, " ");
        next_line = continued && *reader->at == '#' ? after_disabled_part(reader->at)
                                                    : after_continuation(reader->at);
        if (!next_line)
            break;
        reader->at = reader->line_start = next_line;
        reader->line++;
    }
    if (*reader->at == '#')
        reader->at += strcspn(reader->at, "\n");
}

/* Unescapes in place, up to one of `ends`. */
static struct rf_span read_word(struct rf_site_reader *reader, const char *ends)
{
    char *start = reader->at, *out = start;

    while (!strchr(ends, *reader->at) && !after_continuation(reader->at)) {
        if (reader->at[0] == '\\' && reader->at[1] == '#')
            reader->at++;
        *out++ = *reader->at++;
    }
    return (struct rf_span){start, (size_t)(out - start)};
}

static bool read_value(struct rf_site_reader *reader, struct rf_site_pair *pair,
                       struct rf_message *error)
{
    char quote = *reader->at;

    if (quote != '"' && quote != '\'') {
        pair->value = read_word(reader, " \n#");
        return true;
    }
    reader->at++;
    pair->value = read_word(reader, quote == '"' ? "\"\n" : "'\n");
    if (*reader->at != quote)
        return RF_FAIL(error, "the value of %.*s has no closing quote; add one",
                       RF_SHOWN(pair->key));
    reader->at++;
    return true;
}

static bool read_pair(struct rf_site_reader *reader, struct rf_site_pair *pair,
                      struct rf_message *error)
{
    bool spaced;

    pair->line = reader->line;
    pair->indent = (size_t)(reader->at - reader->line_start);
    pair->key = read_word(reader, " \n#=");
    skip_space(reader);
    if (*reader->at != '=' && rf_span_is_any_case(pair->key, "Include"))
        return RF_FAIL(error, "Include is not supported; copy that file's lines here");
    if (*reader->at != '=' || pair->key.length == 0)
        return RF_FAIL(error, "'%.*s' is not of the form Key=Value; start a comment with #",
                       RF_SHOWN(pair->key.length ? pair->key : rf_span_of("=")));
    reader->at++;
    spaced = *reader->at == ' ';
    skip_space(reader);
    if (!read_value(reader, pair, error))
        return false;
    /* In "GpuType= Nodes=2" the value is missing; it is not "Nodes=2". */
    if (pair->value.length == 0 || (spaced && memchr(pair->value.at, '=', pair->value.length)))
        return RF_FAIL(error, "%.*s has no value; give one or remove the key", RF_SHOWN(pair->key));
    return true;
}

enum rf_site_token rf_site_reader_next(struct rf_site_reader *reader, struct rf_site_pair *pair,
                                       struct rf_message *error)
{
    skip_space(reader);
    if (*reader->at == '\0')
        return RF_SITE_FILE_END;
    if (*reader->at == '\n') {
        reader->line_start = ++reader->at;
        reader->line++;
        return RF_SITE_LINE_END;
    }
    return read_pair(reader, pair, error) ? RF_SITE_PAIR : RF_SITE_BROKEN;
}
