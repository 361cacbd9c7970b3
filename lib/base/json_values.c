#include "lib/base/json_values.h"

#include <math.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/files.h"

#define STYLE (JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE)

void rf_json_add_count(json_object *object, const char *key, uint64_t value)
{
    json_object_object_add(object, key, json_object_new_int64((int64_t)value));
}

void rf_json_add_count_or_null(json_object *object, const char *key, uint64_t value)
{
    json_object_object_add(object, key, value ? json_object_new_int64((int64_t)value) : NULL);
}

void rf_json_add_text(json_object *object, const char *key, const char *text)
{
    json_object_object_add(object, key, text ? json_object_new_string(text) : NULL);
}

const char *rf_number_text(double value, char text[static 32])
{
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, 32, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    return text;
}

void rf_json_add_number(json_object *object, const char *key, double value)
{
    char text[32];

    json_object_object_add(
        object, key,
        isfinite(value) ? json_object_new_double_s(value, rf_number_text(value, text)) : NULL);
}

void rf_json_add_measure(json_object *object, const char *key, double value)
{
    rf_json_add_number(object, key, fabs(value) < 1e12 ? round(value * 1e6) / 1e6 + 0.0 : value);
}

static json_object *add_member(json_object *object, const char *key, json_object *member)
{
    json_object_object_add(object, key, member);
    return member;
}

json_object *rf_json_add_object(json_object *object, const char *key)
{
    return add_member(object, key, json_object_new_object());
}

json_object *rf_json_add_array(json_object *object, const char *key)
{
    return add_member(object, key, json_object_new_array());
}

json_object *rf_json_append_object(json_object *array)
{
    json_object *item = json_object_new_object();

    json_object_array_add(array, item);
    return item;
}

void rf_json_append_text(json_object *object, const char *key, const char *format, ...)
{
    struct rf_message line;
    va_list arguments;

    va_start(arguments, format);
    rf_message_set_list(&line, format, arguments);
    va_end(arguments);
    json_object_array_add(json_object_object_get(object, key), json_object_new_string(line.text));
}

void rf_json_print(json_object *object, FILE *out)
{
    fprintf(out, "%s\n", json_object_to_json_string_ext(object, STYLE));
    json_object_put(object);
}

bool rf_json_save(const char *path, json_object *object, struct rf_message *error)
{
    char *text = rf_format("%s\n", json_object_to_json_string_ext(object, STYLE));
    bool saved = rf_file_replace(path, text, strlen(text), error);

    free(text);
    json_object_put(object);
    return saved;
}

json_object *rf_json_load(const char *path, size_t largest, struct rf_message *error)
{
    size_t size = 0;
    char *bytes = rf_file_read(path, largest, &size, error);
    struct rf_span text = {bytes, size};
    json_tokener *tokener;
    json_object *object;
    const char *fault = NULL;

    if (!bytes)
        return NULL;
    rf_span_skip(&text, "\xef\xbb\xbf");
    text = rf_span_trim(text);
    tokener = json_tokener_new();
    object = json_tokener_parse_ex(tokener, text.at, (int)text.length);
    if (json_tokener_get_error(tokener) == json_tokener_continue)
        fault = text.length ? "it ends too soon" : "it is empty";
    else if (json_tokener_get_error(tokener) != json_tokener_success)
        fault = json_tokener_error_desc(json_tokener_get_error(tokener));
    else if (json_tokener_get_parse_end(tokener) < text.length)
        fault = "more follows the first value";
    else if (!json_object_is_type(object, json_type_object))
        fault = "it has no braces";
    json_tokener_free(tokener);
    free(bytes);
    if (!fault)
        return object;
    rf_message_set(error, "%s is not a JSON object (%s)", basename(path), fault);
    json_object_put(object);
    return NULL;
}

const char *rf_json_text(json_object *object, const char *key)
{
    json_object *value = json_object_object_get(object, key);

    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
}

double rf_json_number(json_object *object, const char *key)
{
    json_object *value = json_object_object_get(object, key);

    if (!json_object_is_type(value, json_type_double) && !json_object_is_type(value, json_type_int))
        return NAN;
    return json_object_get_double(value);
}

bool rf_json_text_is(json_object *object, const char *key, const char *text)
{
    return rf_span_is(rf_span_of(rf_json_text(object, key)), text);
}

size_t rf_json_count(json_object *object, const char *key)
{
    json_object *array = json_object_object_get(object, key);

    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

json_object *rf_json_item(json_object *object, const char *key, size_t index)
{
    return index < rf_json_count(object, key)
               ? json_object_array_get_idx(json_object_object_get(object, key), index)
               : NULL;
}

const char *rf_json_item_text(json_object *object, const char *key, size_t index)
{
    return json_object_get_string(rf_json_item(object, key, index));
}
