/* Takes typed values out of a YAML document that libyaml has parsed, with errors that name the
 * file, the line and the fix. Each reader takes a node that may be NULL, for a key that was not
 * given, and then leaves the value as it is. */
#pragma once

#include <yaml.h>

#include "lib/base/string_list.h"

struct rf_yaml {
    const char *file;
    struct rf_message *error;
    struct rf_strings *texts; /* The caller's list, which owns the text that is read. */
    yaml_document_t document;
    size_t budget; /* of nodes left to visit: aliases can make a small file endless */
};

/* Close it afterwards, after a failure too. */
bool rf_yaml_open(struct rf_yaml *yaml, const char *source, size_t size);
void rf_yaml_close(struct rf_yaml *yaml);

#define RF_YAML_FAIL_AT(yaml, line, ...)         \
    (rf_message_set((yaml)->error, __VA_ARGS__), \
     rf_message_locate((yaml)->error, (yaml)->file, line), false)
#define RF_YAML_FAIL(yaml, node, ...) RF_YAML_FAIL_AT(yaml, rf_yaml_line(node), __VA_ARGS__)

static inline size_t rf_yaml_line(const yaml_node_t *node)
{
    return node ? node->start_mark.line + 1 : 1;
}

/* A key of a mapping. `node` is set by rf_yaml_fields, and stays NULL if the value is null. */
struct rf_field {
    const char *key;
    yaml_node_t *node;
};

/* Refuses unknown and repeated keys. `fields` ends with a NULL key; `what` names the mapping. */
bool rf_yaml_fields(struct rf_yaml *yaml, yaml_node_t *mapping, const char *what,
                    struct rf_field *fields);
bool rf_yaml_require(struct rf_yaml *yaml, const yaml_node_t *parent, struct rf_field field,
                     const char *example);

size_t rf_yaml_length(const yaml_node_t *node); /* of a list; anything else is a list of itself */
yaml_node_t *rf_yaml_item(struct rf_yaml *yaml, yaml_node_t *node, size_t index);

/* The text of a scalar that has no quotes, or NULL. */
const char *rf_yaml_unquoted(const yaml_node_t *node);
/* Refuses a word that begins with an editor's dash, which may stand for - or for --. */
bool rf_yaml_check_dash(struct rf_yaml *yaml, const yaml_node_t *node, const char *word);

/* Gives a scalar as it was typed, which lasts as long as `texts`. */
bool rf_yaml_text(struct rf_yaml *yaml, struct rf_field field, char **text);
bool rf_yaml_count(struct rf_yaml *yaml, struct rf_field field, uint32_t least, uint32_t most,
                   uint32_t *count);
/* A number from -largest to largest. */
bool rf_yaml_number(struct rf_yaml *yaml, struct rf_field field, double largest, double *number);
/* A number, or one with s, m, h or d. */
bool rf_yaml_seconds(struct rf_yaml *yaml, struct rf_field field, double *seconds);
bool rf_yaml_switch(struct rf_yaml *yaml, struct rf_field field, bool *value);
/* The index among `choices`, which have '|' between them. */
bool rf_yaml_choice(struct rf_yaml *yaml, struct rf_field field, const char *choices,
                    uint32_t *index);
/* A list of words, in which lists may nest, or one string that is split. */
bool rf_yaml_words(struct rf_yaml *yaml, struct rf_field field, struct rf_strings *words);
