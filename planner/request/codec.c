#include "planner/request/codec.h"

bool rf_find_word(const char *text, const char *tag, struct rf_span *pairs)
{
    struct rf_span rest = rf_span_of(text), word;
    bool found = false;

    while (rf_span_next(&rest, " \n", &word)) {
        if (rf_span_skip(&word, tag) && (word.length == 0 || word.at[0] == ';')) {
            *pairs = word;
            found = true;
        }
    }
    return found;
}

bool rf_find_value(struct rf_span pairs, const char *key, struct rf_span *value)
{
    while (rf_span_next(&pairs, ";", value))
        if (rf_span_skip(value, key) && rf_span_skip(value, "="))
            return true;
    return false;
}

void rf_field_write(const struct rf_count_field *field, const void *object, struct rf_text *text)
{
    if (*rf_field_in(field, object) != field->absent)
        rf_text_add(text, ";%s=%u", field->key, *rf_field_in(field, object));
}

bool rf_field_read(const struct rf_count_field *field, struct rf_span pairs, void *object)
{
    uint32_t *count = rf_field_in(field, object);
    struct rf_span value;

    *count = field->absent;
    if (!rf_find_value(pairs, field->key, &value))
        return field->absent != RF_REQUIRED;
    return rf_span_to_count(value, field->largest, count) && *count >= field->smallest;
}

void rf_encode(const struct rf_format *format, const void *object, struct rf_text *text)
{
    rf_text_add(text, "%s", format->tag);
    for (const struct rf_text_field *field = format->texts; field && field->key; field++)
        rf_text_add(text, ";%s=%s", field->key, (const char *)object + field->offset);
    for (const struct rf_count_field *field = format->counts; field->key; field++)
        rf_field_write(field, object, text);
}

bool rf_decode(const struct rf_format *format, const char *text, void *object)
{
    struct rf_span pairs, value;

    if (!rf_find_word(text, format->tag, &pairs))
        return false;
    for (const struct rf_text_field *field = format->texts; field && field->key; field++)
        if (!rf_find_value(pairs, field->key, &value) ||
            !rf_span_copy(value, (char *)object + field->offset, field->size))
            return false;
    for (const struct rf_count_field *field = format->counts; field->key; field++)
        if (!rf_field_read(field, pairs, object))
            return false;
    return true;
}
