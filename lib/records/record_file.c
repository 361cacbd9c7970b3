#include "lib/records/record_file.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/read_file.h"
#include "lib/records/writer.h"
#include "planner/request/request.h"

#define LARGEST_AMOUNT 1e18

enum {
    LINE_BYTES = 8192,
    FILE_BYTES = 1 << 28, /* a monitor writes that much in years */
    MOST_WARNINGS = 5
};

bool rf_is_record_file(const char *name, const char *prefix)
{
    struct rf_span rest = rf_span_of(name);
    const char *ending = strrchr(name, '.');

    return rf_span_skip(&rest, prefix) && rf_span_skip(&rest, "-") && ending &&
           strcmp(ending, ".jsonl") == 0;
}

static void warn(const struct rf_record_file *file, const char *fault)
{
    if (file->warnings->count < MOST_WARNINGS)
        rf_strings_add_copy(file->warnings, rf_message_of("%s: %s", file->path.text, fault).text);
}

bool rf_record_file_open(struct rf_record_file *file, const char *folder, const char *name,
                         struct rf_strings *warnings)
{
    struct rf_path path = rf_path_of("%s/%s", folder, name);
    /* A link or a pipe in another's folder must not lead an admin astray, or hold the report up. */
    int descriptor = rf_open_to_read(path.text, RF_REGULAR_FILE_NO_LINK);

    *file = (struct rf_record_file){.path = path, .bytes_left = FILE_BYTES, .warnings = warnings};
    if (descriptor < 0) {
        warn(file, errno == EINVAL || errno == EISDIR ? "it is no plain file" : strerror(errno));
        return false;
    }
    if (!(file->stream = fdopen(descriptor, "r")) || !(file->tokener = json_tokener_new()))
        rf_out_of_memory();
    if (rf_record_file_next(file)) {
        uint32_t format = rf_line_count(file, "format");

        if (format == RF_RECORDS_FORMAT)
            return true;
        warn(file, format == RF_UNSET ? "its first line is missing, so it is left out"
                                      : "it is left out, as it needs a newer rankfit");
    }
    rf_record_file_close(file);
    return false;
}

/* Reads as much of a line as fits. `*is_whole` is false if its writer was cut off. */
static size_t read_line(struct rf_record_file *file, char text[LINE_BYTES], bool *is_whole)
{
    size_t length = 0;
    int letter = EOF;

    while (file->bytes_left && (letter = getc_unlocked(file->stream)) != EOF) {
        file->bytes_left--;
        if (length < LINE_BYTES)
            text[length++] = (char)letter;
        if (letter == '\n' || letter == '\r')
            break;
    }
    *is_whole = letter == '\n' || letter == '\r';
    return length;
}

bool rf_record_file_next(struct rf_record_file *file)
{
    char text[LINE_BYTES];
    bool is_whole;

    for (size_t length; (length = read_line(file, text, &is_whole));) {
        struct rf_span line = {text, length};

        rf_span_skip(&line, "\xef\xbb\xbf");
        line = rf_span_trim(line);
        json_object_put(file->line);
        json_tokener_reset(file->tokener);
        file->line = json_tokener_parse_ex(file->tokener, line.at, (int)line.length);
        if (rf_json_text(file->line, "type") || rf_line_count(file, "format") != RF_UNSET)
            return true;
        file->damaged += is_whole && line.length;
    }
    return false;
}

void rf_record_file_close(struct rf_record_file *file)
{
    if (file->damaged)
        warn(file, rf_message_of("%zu damaged line%s skipped", file->damaged,
                                 file->damaged == 1 ? " is" : "s are")
                       .text);
    if (!file->bytes_left)
        warn(file, "it is too large, and its end is left out");
    json_object_put(file->line);
    json_tokener_free(file->tokener);
    fclose(file->stream);
}

bool rf_line_is(const struct rf_record_file *file, const char *type)
{
    return rf_json_text_is(file->line, "type", type);
}

double rf_line_amount(const struct rf_record_file *file, const char *key)
{
    double value = rf_json_number(file->line, key);

    return value >= 0 && value < LARGEST_AMOUNT ? value : NAN;
}

uint32_t rf_line_count(const struct rf_record_file *file, const char *key)
{
    double value = rf_line_amount(file, key);

    return value < RF_UNSET ? (uint32_t)value : RF_UNSET;
}

char *rf_line_text(const struct rf_record_file *file, const char *key, const char *otherwise)
{
    const char *text = rf_json_text(file->line, key);

    text = text ? text : otherwise;
    return text ? rf_format("%s", rf_message_of("%s", text).text) : NULL;
}
