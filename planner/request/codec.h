/* A struct as one word of text, for what rankfit stores with a job or passes between its programs:
 *
 *     rankfit:1;worlds=4,4;workers=6;nodes=2
 *
 * The tag names the format and its version, and a table lists the struct's members. Keys may be
 * added within a version, as a reader skips those that it does not know. A word of another version
 * is not read at all. The reader trusts nothing, since a user can send any text. */
#pragma once

#include "lib/base/text.h"

#define RF_REQUIRED (UINT32_MAX - 1)

/* A uint32_t member. It is not written if it has its `absent` value, which need not lie within the
 * bounds. If that is RF_REQUIRED, a word without the key is not read. */
struct rf_count_field {
    const char *key;
    size_t offset;
    uint32_t absent;
    uint32_t smallest;
    uint32_t largest;
};

/* A char array, which every word must have, and which holds no blank or semicolon. */
struct rf_text_field {
    const char *key;
    size_t offset;
    size_t size;
};

/* Each table ends with a row of zeros. `texts` may be NULL. */
struct rf_format {
    const char *tag;
    const struct rf_count_field *counts;
    const struct rf_text_field *texts;
};

void rf_encode(const struct rf_format *format, const void *object, struct rf_text *text);
/* Reads the last word of this format in `text`, which may be NULL and may hold other words too. */
bool rf_decode(const struct rf_format *format, const char *text, void *object);

/* The parts of those two, for a word that holds more than one struct. */
bool rf_find_word(const char *text, const char *tag, struct rf_span *pairs);
bool rf_find_value(struct rf_span pairs, const char *key, struct rf_span *value);
void rf_field_write(const struct rf_count_field *field, const void *object, struct rf_text *text);
bool rf_field_read(const struct rf_count_field *field, struct rf_span pairs, void *object);

static inline uint32_t *rf_field_in(const struct rf_count_field *field, const void *object)
{
    return (uint32_t *)((const char *)object + field->offset);
}
