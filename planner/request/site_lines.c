#include "planner/request/site_lines.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/typography.h"

/* Leaves plain characters, spaces and newlines, in place. */
static bool normalise(struct rf_site_reader *reader, size_t size, struct rf_message *error)
{
    char *out = reader->text, letter;

    for (const char *in = reader->text; in < reader->text + size;) {
        if (!*in)
            return RF_FAIL(error, "this is not text, as it holds a NUL byte; save it as UTF-8");
        in += rf_plain_letter(in, &letter);
        if (!letter || letter == '\x1a' || (letter == '\r' && *in == '\n'))
            continue;
        *out = (char)(letter == '\r' ? '\n' : letter == '\t' || letter == '\f' ? ' ' : letter);
        reader->line += *out++ == '\n';
    }
    *out = '\0';
    reader->line = 1;
    return true;
}

bool rf_site_reader_open(struct rf_site_reader *reader, struct rf_span text,
                         struct rf_message *error)
{
    reader->line = 1;
    reader->text = reader->at = reader->line_start = malloc(text.length + 1);
    if (!reader->text)
        return RF_FAIL(error, "out of memory");
    rf_span_copy(text, reader->text, text.length + 1);
    return normalise(reader, text.length, error);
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
