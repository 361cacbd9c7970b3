#include "lib/search/pattern.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "lib/base/allocate.h"

#define ESCAPE '\033'

enum {
    MOST_STEPS = 10 * 1000 * 1000, /* for one line */
    LARGEST_STACK = 32 << 20
};

struct rf_pattern {
    pcre2_code *code;
    pcre2_match_data *match;
    pcre2_match_context *limits;
    pcre2_jit_stack *stack;
    int metric, unit; /* the groups' numbers, or below 1 */
};

/* A sequence is ESC [ up to a letter, ESC ] up to BEL or the next ESC, or else ESC and a letter. */
static void follow_escape(struct rf_line *line, char letter)
{
    if (letter == ESCAPE || (line->escape == ESCAPE && (letter == '[' || letter == ']'))) {
        line->escape = letter;
    } else if (line->escape == ']' ? letter == '\a' : letter >= (line->escape == '[' ? '@' : '0')) {
        /* Nested bars leave a line by moving up, and some go back by column. */
        if (line->escape == '[' && (letter == 'A' || letter == 'F'))
            line->length = 0;
        line->is_redrawn |= line->escape == '[' && letter == 'G';
        line->escape = 0;
    }
}

static void add_letter(struct rf_line *line, char letter)
{
    const size_t quarter = RF_LONGEST_LINE / 4;

    if (line->is_redrawn)
        *line = (struct rf_line){line->text, .is_bar = line->length > 0};
    if (line->length == RF_LONGEST_LINE) {
        memcpy(line->text + 2 * quarter, line->text + 3 * quarter, quarter);
        line->length -= quarter;
    }
    line->text[line->length++] = letter;
}

bool rf_line_take(struct rf_line *line, struct rf_span *rest)
{
    if (!line->text)
        line->text = rf_allocate(RF_LONGEST_LINE, 1);
    if (line->is_finished)
        *line = (struct rf_line){line->text, .length = 0};
    for (; rest->length && !line->is_finished; rest->at++, rest->length--) {
        char letter = *rest->at;

        if (letter == '\n')
            line->is_finished = true;
        else if (line->escape || letter == ESCAPE)
            follow_escape(line, letter);
        else if (letter == '\r')
            line->is_redrawn = true;
        else if (letter == '\b')
            line->length -= line->length > 0;
        else if (letter)
            add_letter(line, letter);
    }
    return line->is_finished;
}

static struct rf_message explain(int code)
{
    struct rf_message text;

    pcre2_get_error_message(code, (PCRE2_UCHAR *)text.text, sizeof(text.text));
    return text;
}

static bool find_groups(struct rf_pattern *pattern, struct rf_message *error)
{
    uint32_t groups = 0;

    pcre2_pattern_info(pattern->code, PCRE2_INFO_CAPTURECOUNT, &groups);
    pattern->metric = pcre2_substring_number_from_name(pattern->code, (PCRE2_SPTR) "metric");
    pattern->unit = pcre2_substring_number_from_name(pattern->code, (PCRE2_SPTR) "unit");
    groups -= pattern->unit > 0;
    if (pattern->metric < 1 && groups == 1)
        pattern->metric = pattern->unit == 1 ? 2 : 1;
    return pattern->metric > 0 ||
           RF_FAIL(error, groups ? "pattern has several groups; name the metric's, as in "
                                   "'step (?P<unit>\\d+) loss (?P<metric>\\S+)'"
                                 : "pattern has no group for the metric; put brackets around the "
                                   "number, as in 'val loss (\\S+)'");
}

struct rf_pattern *rf_pattern_create(const char *text, struct rf_message *error)
{
    struct rf_pattern *pattern = rf_allocate(1, sizeof(*pattern));
    size_t length = strlen(text), offset;
    int code;

    while (length && text[length - 1] == '\n') /* YAML's block scalars end in one. */
        length--;
    pattern->code = pcre2_compile((PCRE2_SPTR)text, length, PCRE2_UTF, &code, &offset, NULL);
    if (!pattern->code)
        rf_message_set(error, "pattern is no regular expression: %s, after '%.*s'",
                       explain(code).text, (int)offset, text);
    if (!pattern->code || !find_groups(pattern, error)) {
        rf_pattern_destroy(pattern);
        return NULL;
    }
    pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE);
    pattern->match = pcre2_match_data_create_from_pattern(pattern->code, NULL);
    pattern->limits = pcre2_match_context_create(NULL);
    pattern->stack = pcre2_jit_stack_create(1, LARGEST_STACK, NULL);
    if (!pattern->match || !pattern->limits)
        rf_out_of_memory();
    pcre2_set_match_limit(pattern->limits, MOST_STEPS);
    pcre2_jit_stack_assign(pattern->limits, NULL, pattern->stack);
    return pattern;
}

void rf_pattern_destroy(struct rf_pattern *pattern)
{
    if (!pattern)
        return;
    pcre2_jit_stack_free(pattern->stack);
    pcre2_match_context_free(pattern->limits);
    pcre2_match_data_free(pattern->match);
    pcre2_code_free(pattern->code);
    free(pattern);
}

bool rf_pattern_has_unit(const struct rf_pattern *pattern)
{
    return pattern->unit > 0;
}

/* (\S+) also takes what stands around a number, as in tensor(0.31, or '93.2%'. Where more digits or
 * a letter follow, as in 1,024 and 2k, the first number would be the wrong one. */
static enum rf_match read_number(struct rf_pattern *pattern, int group, const char *line,
                                 double *number, struct rf_message *error)
{
    const size_t *ends = pcre2_get_ovector_pointer(pattern->match) + 2 * (size_t)group;
    struct rf_message text =
        rf_message_of("%.*s", (int)(ends[1] - ends[0]), ends[1] > ends[0] ? line + ends[0] : "");
    char *call = strchr(text.text, '('), *end;
    char *start = call && isalpha((unsigned char)text.text[0]) ? call : text.text;

    start += strspn(start, " \t([{'\"=:");
    *number = strtod(start, &end);
    if (end > start && !isalpha((unsigned char)*end) && !strpbrk(end, "0123456789"))
        return RF_MATCH;
    if (!strpbrk(text.text, "0123456789"))
        return RF_NO_MATCH;
    rf_message_set(error, "the pattern takes '%.60s' for the %s, which is not one number",
                   text.text, group == pattern->unit ? "unit" : "metric");
    return RF_BAD_MATCH;
}

static int search_line(struct rf_pattern *pattern, const struct rf_line *line)
{
    return pcre2_match(pattern->code, (PCRE2_SPTR)line->text, line->length, 0, 0, pattern->match,
                       pattern->limits);
}

enum rf_match rf_pattern_match(struct rf_pattern *pattern, struct rf_line *line, double *metric,
                               double *unit, struct rf_message *error)
{
    int found = search_line(pattern, line);
    enum rf_match match;

    if (found <= PCRE2_ERROR_UTF8_ERR1 && found >= PCRE2_ERROR_UTF8_ERR21) {
        for (size_t i = 0; i < line->length; i++)
            if (!isascii(line->text[i]))
                line->text[i] = '?';
        found = search_line(pattern, line);
    }
    if (found == PCRE2_ERROR_NOMATCH)
        return RF_NO_MATCH;
    if (found < 0) {
        rf_message_set(error, "the pattern takes too long on a line of %zu bytes (%s)",
                       line->length, explain(found).text);
        return RF_BAD_MATCH;
    }
    match = read_number(pattern, pattern->metric, line->text, metric, error);
    if (match == RF_MATCH && pattern->unit > 0)
        match = read_number(pattern, pattern->unit, line->text, unit, error);
    return match == RF_MATCH && !isfinite(*unit) ? RF_NO_MATCH : match;
}
