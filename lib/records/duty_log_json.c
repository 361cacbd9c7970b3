/* Reads the rows of a duty log in JSON Lines. An array of objects, and objects that span lines,
 * read the same. A line that is no whole object is skipped with a warning. */
#include <string.h>

#include "lib/base/json_values.h"
#include "lib/records/duty_log_rows.h"

enum {
    LARGEST_OBJECT = 16 << 20
};

#define BETWEEN_OBJECTS " \t\n,[]"

bool rf_log_is_json(const char *text)
{
    text += strspn(text, BETWEEN_OBJECTS);
    return *text == '{';
}

static void take_fields(json_object *object, bool is_nested, struct rf_log_row *row,
                        enum rf_log_fit fits[static RF_LOG_FIELDS])
{
    if (!json_object_is_type(object, json_type_object))
        return;
    json_object_object_foreach(object, key, value)
    {
        uint32_t field;
        enum rf_log_fit fit = rf_log_field_of(rf_span_of(key), &field);

        if (fit && is_nested)
            fit = RF_LOG_PREFIXED;
        if (fit && value && fit > fits[field]) {
            fits[field] = fit;
            rf_log_cell_set(row, field, rf_span_of(json_object_get_string(value)));
        }
    }
}

static void take_object(json_object *object, size_t line, struct rf_log_rows *rows)
{
    struct rf_log_row row = {.line = line};
    enum rf_log_fit fits[RF_LOG_FIELDS] = {0};

    take_fields(object, false, &row, fits);
    take_fields(json_object_object_get(object, "progress"), true, &row, fits);
    if (rf_log_row_has_values(&row))
        rf_log_rows_add(rows, &row);
}

/* Returns the line's end. */
static const char *skip_line(const char *at, size_t line, struct rf_log_notes *notes)
{
    const char *end = strchrnul(at, '\n');

    if (*at == '{' && !end[strspn(end, " \t\n")])
        rf_log_warn(notes, RF_LOG_TORN, line, "the last line is cut short, and was skipped");
    else if (*at != '#' && strncmp(at, "//", 2) != 0)
        rf_log_warn(notes, RF_LOG_SKIPPED, line,
                    "this is not a whole JSON object, and was skipped");
    return end;
}

void rf_log_read_json(const char *text, struct rf_log_rows *rows, struct rf_log_notes *notes)
{
    json_tokener *tokener = json_tokener_new();
    const char *end = text + strlen(text);
    size_t line = 1;

    for (const char *at = text, *next; at < end;) {
        json_object *object = NULL;

        if (*at == '{') {
            json_tokener_reset(tokener);
            object = json_tokener_parse_ex(
                tokener, at, end - at < LARGEST_OBJECT ? (int)(end - at) : LARGEST_OBJECT);
        }
        if (object) {
            take_object(object, line, rows);
            json_object_put(object);
            next = at + json_tokener_get_parse_end(tokener);
        } else {
            next = strchr(BETWEEN_OBJECTS, *at) ? at + 1 : skip_line(at, line, notes);
        }
        for (; at < next; at++)
            line += *at == '\n';
    }
    json_tokener_free(tokener);
}
