#include "lib/search/yaml_reader.h"

#include <math.h>

#include "lib/base/allocate.h"
#include "lib/base/encoding.h"
#include "lib/base/typography.h"

enum {
    MOST_VISITS = 4000000,
    BYTES_PER_VISIT = 8,
    MOST_ANCHORS = 20000,
    DEEPEST = 16
};

static bool explain_syntax(struct rf_yaml *yaml, const yaml_parser_t *parser, const char *text,
                           size_t size)
{
    const char *problem = parser->problem ? parser->problem : "out of memory";
    const char *advice = "line up the keys with spaces, put a space after each colon, and quote "
                         "text that holds : # [ ] { } or a comma";
    size_t line = parser->problem_mark.line + 1;

    if (parser->error == YAML_READER_ERROR) {
        advice = "save the file as UTF-8";
        for (size_t i = 0; i < parser->problem_offset && i < size; i++)
            line += text[i] == '\n';
    } else if (parser->error == YAML_COMPOSER_ERROR) {
        advice = "define each anchor once, with &name, before its *name";
    } else if (parser->error == YAML_SCANNER_ERROR && *parser->buffer.pointer == '\t') {
        problem = "it indents with a tab";
        advice = "indent with spaces";
    } else if (strstr(problem, "escape") || strstr(problem, "hexdecimal")) {
        advice = "put text with a backslash in single quotes";
    } else if (parser->context && !strstr(parser->context, "block")) {
        /* An open bracket or quote is noticed only lines later. */
        line = parser->context_mark.line + 1;
        advice = "close each bracket and quote, put a space after each colon, and quote text that "
                 "holds : # [ ] { } or a comma";
    }
    return RF_YAML_FAIL_AT(yaml, line, "this is not YAML (%s); %s", problem, advice);
}

/* libyaml's time grows with the square of the depth, and of the number of anchors. */
static bool is_modest(struct rf_yaml *yaml, const char *text, size_t size)
{
    size_t depth = 0, anchors = 0, line = 0;
    yaml_parser_t parser;
    yaml_token_t token;

    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    while (depth <= DEEPEST && anchors <= MOST_ANCHORS && yaml_parser_scan(&parser, &token) &&
           token.type != YAML_NO_TOKEN) {
        if (token.type == YAML_FLOW_SEQUENCE_START_TOKEN ||
            token.type == YAML_FLOW_MAPPING_START_TOKEN)
            depth++;
        else if (token.type == YAML_FLOW_SEQUENCE_END_TOKEN ||
                 token.type == YAML_FLOW_MAPPING_END_TOKEN)
            depth -= depth > 0;
        anchors += token.type == YAML_ANCHOR_TOKEN;
        line = token.start_mark.line + 1;
        yaml_token_delete(&token);
    }
    yaml_parser_delete(&parser);
    if (depth > DEEPEST)
        return RF_YAML_FAIL_AT(yaml, line, "more than %d brackets are open; close some", DEEPEST);
    return anchors <= MOST_ANCHORS ||
           RF_YAML_FAIL_AT(yaml, line, "there are more than %d anchors; use fewer", MOST_ANCHORS);
}

static struct rf_span text_of(const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE)
        return rf_span_of(NULL);
    return (struct rf_span){(const char *)node->data.scalar.value, node->data.scalar.length};
}

static bool is_null(const yaml_node_t *node)
{
    return !node ||
           (node->type == YAML_SCALAR_NODE && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
            (!text_of(node).length || rf_span_is(text_of(node), "~") ||
             rf_span_is_any_case(text_of(node), "null")));
}

bool rf_yaml_open(struct rf_yaml *yaml, const char *source, size_t size)
{
    char *text = rf_to_utf8(source, &size, yaml->error);
    yaml_document_t next = {0};
    yaml_parser_t parser;
    bool sound;

    yaml->budget = MOST_VISITS;
    yaml->document = next;
    if (!text)
        return RF_YAML_FAIL_AT(yaml, 1, "%s", yaml->error->text);
    size = rf_typography_undo(text, size);
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    sound = is_modest(yaml, text, size) &&
            ((yaml_parser_load(&parser, &yaml->document) && yaml_parser_load(&parser, &next)) ||
             explain_syntax(yaml, &parser, text, size));
    if (sound && !is_null(yaml_document_get_root_node(&next)))
        sound = RF_YAML_FAIL(yaml, yaml_document_get_root_node(&next),
                             "a second document begins here; keep one search in a file");
    yaml_document_delete(&next);
    yaml_parser_delete(&parser);
    free(text);
    return sound;
}

void rf_yaml_close(struct rf_yaml *yaml)
{
    yaml_document_delete(&yaml->document);
}

static bool visit(struct rf_yaml *yaml, const yaml_node_t *node, int depth)
{
    size_t cost = 1 + text_of(node).length / BYTES_PER_VISIT;

    if (depth > DEEPEST || yaml->budget < cost)
        return RF_YAML_FAIL(
            yaml, node,
            "aliases or lists repeat too much here, or lead back to themselves; use fewer");
    yaml->budget -= cost;
    return true;
}

size_t rf_yaml_length(const yaml_node_t *node)
{
    if (!node || node->type != YAML_SEQUENCE_NODE)
        return node != NULL;
    return (size_t)(node->data.sequence.items.top - node->data.sequence.items.start);
}

yaml_node_t *rf_yaml_item(struct rf_yaml *yaml, yaml_node_t *node, size_t index)
{
    if (node->type != YAML_SEQUENCE_NODE)
        return node;
    return yaml_document_get_node(&yaml->document, node->data.sequence.items.start[index]);
}

static bool refuse_key(struct rf_yaml *yaml, const yaml_node_t *key, const char *what,
                       const struct rf_field *fields)
{
    struct rf_nearest nearest = {.typed = text_of(key)};
    struct rf_text known = RF_TEXT(256);

    for (const struct rf_field *field = fields; field->key; field++) {
        rf_nearest_offer(&nearest, field->key);
        rf_text_add(&known, "%s%s", known.length ? ", " : "", field->key);
    }
    if (nearest.typed.at && strpbrk(nearest.typed.at, ":="))
        return RF_YAML_FAIL(yaml, key, "%s has no key '%.*s'; write `key: value`, with the space",
                            what, RF_SHOWN(nearest.typed));
    if (!nearest.typed.at)
        return RF_YAML_FAIL(yaml, key, "%s has a list or a mapping for a key; it takes %s", what,
                            known.data);
    if (nearest.word)
        return RF_YAML_FAIL(yaml, key, "%s has no key '%.*s'; did you mean %s?", what,
                            RF_SHOWN(nearest.typed), nearest.word);
    return RF_YAML_FAIL(yaml, key, "%s has no key '%.*s'; it takes %s", what,
                        RF_SHOWN(nearest.typed), known.data);
}

/* `taken` has a bit for each field that a mapping of higher rank has given. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by DEEPEST
static bool read_fields(struct rf_yaml *yaml, yaml_node_t *mapping, const char *what,
                        struct rf_field *fields, uint32_t *taken, int depth)
{
    yaml_node_t *merged = NULL;
    uint32_t own = 0;

    if (mapping->type != YAML_MAPPING_NODE)
        return RF_YAML_FAIL(yaml, mapping, "%s needs keys and values, as in {%s: ...}", what,
                            fields->key);
    for (yaml_node_pair_t *pair = mapping->data.mapping.pairs.start;
         pair < mapping->data.mapping.pairs.top; pair++) {
        yaml_node_t *key = yaml_document_get_node(&yaml->document, pair->key);
        yaml_node_t *value = yaml_document_get_node(&yaml->document, pair->value);
        struct rf_span name = text_of(key);
        bool merges = rf_span_is(name, "<<");
        uint32_t index = 0;

        while (fields[index].key && !rf_span_is(name, fields[index].key))
            index++;
        if (!visit(yaml, key, depth))
            return false;
        if (rf_span_skip(&name, "x-") || rf_span_skip(&name, ".")) /* a place for anchors */
            continue;
        if (!fields[index].key && !merges)
            return refuse_key(yaml, key, what, fields);
        if (own >> index & 1)
            return RF_YAML_FAIL(yaml, key, "%s has the key '%.*s' twice; keep one", what,
                                RF_SHOWN(name));
        own |= 1U << index;
        if (merges)
            merged = value;
        else if (!(*taken >> index & 1))
            fields[index].node = is_null(value) ? NULL : value;
    }
    *taken |= own;
    for (size_t i = 0; i < rf_yaml_length(merged); i++)
        if (!visit(yaml, merged, depth) ||
            !read_fields(yaml, rf_yaml_item(yaml, merged, i), what, fields, taken, depth + 1))
            return false;
    return true;
}

bool rf_yaml_fields(struct rf_yaml *yaml, yaml_node_t *mapping, const char *what,
                    struct rf_field *fields)
{
    uint32_t taken = 0;

    return !mapping || read_fields(yaml, mapping, what, fields, &taken, 0);
}

bool rf_yaml_require(struct rf_yaml *yaml, const yaml_node_t *parent, struct rf_field field,
                     const char *example)
{
    return rf_yaml_length(field.node) ||
           RF_YAML_FAIL(yaml, parent, "%s is missing; add it, as in `%s`", field.key, example);
}

static bool refuse(struct rf_yaml *yaml, struct rf_field field, const char *wanted)
{
    struct rf_span text = text_of(field.node);

    if (!text.at)
        return RF_YAML_FAIL(yaml, field.node, "%s is a %s; give %s", field.key,
                            field.node->type == YAML_MAPPING_NODE ? "mapping" : "list", wanted);
    return RF_YAML_FAIL(yaml, field.node, "%s is '%.*s'; give %s", field.key, RF_SHOWN(text),
                        wanted);
}

/* Unquoted, {workers} is a mapping to YAML. Gives the key of such a mapping, or else `node`. */
static const yaml_node_t *without_braces(struct rf_yaml *yaml, const yaml_node_t *node)
{
    const yaml_node_pair_t *pair = node->data.mapping.pairs.start;

    if (node->type != YAML_MAPPING_NODE || node->data.mapping.pairs.top != pair + 1 ||
        node->data.mapping.style != YAML_FLOW_MAPPING_STYLE ||
        !is_null(yaml_document_get_node(&yaml->document, pair->value)))
        return node;
    return yaml_document_get_node(&yaml->document, pair->key);
}

const char *rf_yaml_unquoted(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE
               ? text_of(node).at
               : NULL;
}

bool rf_yaml_check_dash(struct rf_yaml *yaml, const yaml_node_t *node, const char *word)
{
    struct rf_span rest = rf_span_of(word);

    rf_span_skip(&rest, "-");
    if (!rf_span_skip(&rest, "\u2013") && !rf_span_skip(&rest, "\u2014") &&
        !rf_span_skip(&rest, "\u2212"))
        return true;
    return RF_YAML_FAIL(yaml, node,
                        "'%.60s' begins with a typographic dash; type - or -- in its place", word);
}

bool rf_yaml_text(struct rf_yaml *yaml, struct rf_field field, char **text)
{
    const yaml_node_t *scalar;
    struct rf_span span;

    if (!field.node)
        return true;
    scalar = without_braces(yaml, field.node);
    span = text_of(scalar);
    if (!span.at || (scalar == field.node && strlen(span.at) != span.length))
        return refuse(yaml, field, "plain text, in quotes if it holds : or brackets");
    *text = rf_strings_add(yaml->texts, rf_format(scalar == field.node ? "%s" : "{%s}", span.at));
    return visit(yaml, scalar, 0);
}

/* Takes 1e3 and 1_000 too, and puts what follows the number into `unit`. NaN if there is none. */
static double number_in(const yaml_node_t *node, char unit[static 8])
{
    struct rf_span text = rf_span_trim(text_of(node));
    char digits[64], *end;
    size_t length = 0;
    double number;

    for (size_t i = 0; i < text.length && length + 1 < sizeof(digits); i++)
        if (text.at[i] != '_')
            digits[length++] = text.at[i];
    digits[length] = '\0';
    number = strtod(digits, &end);
    unit[0] = '\0';
    return end != digits && rf_span_copy(rf_span_trim(rf_span_of(end)), unit, 8) ? number : NAN;
}

bool rf_yaml_count(struct rf_yaml *yaml, struct rf_field field, uint32_t least, uint32_t most,
                   uint32_t *count)
{
    char unit[8];
    double number;

    if (!field.node)
        return true;
    number = number_in(field.node, unit);
    if (unit[0] || !(number >= least && number <= most) || number != floor(number))
        return refuse(yaml, field, rf_message_of("a whole number from %u to %u", least, most).text);
    *count = (uint32_t)number;
    return true;
}

bool rf_yaml_number(struct rf_yaml *yaml, struct rf_field field, double largest, double *number)
{
    char unit[8];

    if (!field.node)
        return true;
    *number = number_in(field.node, unit);
    return (!unit[0] && fabs(*number) <= largest) ||
           refuse(yaml, field,
                  rf_message_of("a number such as -0.5 or 1e-3, up to %g", largest).text);
}

bool rf_yaml_seconds(struct rf_yaml *yaml, struct rf_field field, double *seconds)
{
    static const double seconds_in[] = {1, 1, 60, 60, 3600, 86400};
    char unit[8];
    uint32_t index;
    double number;

    if (!field.node)
        return true;
    number = number_in(field.node, unit);
    if (!(number >= 0 && number < 1e9) ||
        !rf_span_to_choice(rf_span_of(unit), "|s|m|min|h|d", &index))
        return refuse(yaml, field, "seconds, or a time such as 90s, 15m or 2h");
    *seconds = number * seconds_in[index];
    return true;
}

static bool find_choice(const yaml_node_t *node, const char *choices, uint32_t *index)
{
    return rf_span_to_choice(rf_span_trim(text_of(node)), choices, index);
}

bool rf_yaml_switch(struct rf_yaml *yaml, struct rf_field field, bool *value)
{
    uint32_t index;

    if (!field.node)
        return true;
    if (!find_choice(field.node, "false|true|no|yes|off|on|0|1", &index))
        return refuse(yaml, field, "true or false");
    *value = index % 2;
    return true;
}

bool rf_yaml_choice(struct rf_yaml *yaml, struct rf_field field, const char *choices,
                    uint32_t *index)
{
    return !field.node || find_choice(field.node, choices, index) ||
           refuse(yaml, field, rf_message_of("one of %s", choices).text);
}

static bool add_split(struct rf_yaml *yaml, struct rf_field field, struct rf_strings *words)
{
    struct rf_message cause;

    if (strlen(text_of(field.node).at) != text_of(field.node).length)
        return refuse(yaml, field, "text without a NUL");
    return rf_strings_split(words, text_of(field.node).at, &cause) ||
           RF_YAML_FAIL(yaml, field.node, "%s: %s", field.key, cause.text);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by DEEPEST
static bool add_items(struct rf_yaml *yaml, struct rf_field field, struct rf_strings *words,
                      int depth)
{
    const char *unquoted = rf_yaml_unquoted(field.node);
    char *text = NULL;

    if (!visit(yaml, field.node, depth))
        return false;
    if (words->count >= RF_MOST_WORDS)
        return RF_YAML_FAIL(yaml, field.node, "%s has more than %d words; put them into a file",
                            field.key, RF_MOST_WORDS);
    if (unquoted && !unquoted[0]) /* a dash with nothing after it */
        return true;
    /* No program means `--lr 0.1` as one word. */
    if (unquoted && unquoted[0] == '-' && unquoted[strcspn(unquoted, " =")] == ' ')
        return add_split(yaml, field, words);
    if (field.node->type != YAML_SEQUENCE_NODE) {
        if (!rf_yaml_text(yaml, field, &text))
            return false;
        rf_strings_add_copy(words, text);
        return true;
    }
    for (size_t i = 0; i < rf_yaml_length(field.node); i++)
        if (!add_items(yaml, (struct rf_field){field.key, rf_yaml_item(yaml, field.node, i)}, words,
                       depth + 1))
            return false;
    return true;
}

bool rf_yaml_words(struct rf_yaml *yaml, struct rf_field field, struct rf_strings *words)
{
    bool sound;

    if (!field.node)
        return true;
    if (field.node->type == YAML_MAPPING_NODE)
        return refuse(yaml, field, "a list of words, as in [--lr, 0.1]");
    sound = field.node->type == YAML_SEQUENCE_NODE
                ? add_items(yaml, field, words, 0)
                : visit(yaml, field.node, 0) && add_split(yaml, field, words);
    for (size_t i = 0; sound && i < words->count; i++)
        sound = rf_yaml_check_dash(yaml, field.node, words->items[i]);
    return sound;
}
