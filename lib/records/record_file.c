#include "lib/records/record_file.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/read_file.h"
#include "lib/records/writer.h"
#include "planner/request/request.h"

#define LARGEST_AMOUNT 1e18

enum {
    LINE_BYTES = 8192,
    FILE_BYTES = 1 << 28, /* Records that are not thinned have that much after years. */
    TAIL_BYTES = 1 << 16,
    MOST_READS = 20,
    MOST_WARNINGS = 5
};

bool rf_is_record_file(const char *name, const char *prefix)
{
    struct rf_span rest = rf_span_of(name);
    const char *ending = strrchr(name, '.');

    return rf_span_skip(&rest, prefix) && rf_span_skip(&rest, "-") && ending &&
           strcmp(ending, ".jsonl") == 0;
}

bool rf_is_any_record_file(const char *name)
{
    static const char *const kinds[] = {"monitor", "progress", "launch", "job", "grant", "end"};

    for (size_t i = 0; i < RF_COUNT_OF(kinds); i++)
        if (rf_is_record_file(name, kinds[i]))
            return true;
    return false;
}

bool rf_folder_has_records(const char *folder, const char *kind)
{
    struct rf_strings names = {0};
    bool holds = false;

    rf_folder_list(folder, kind, &names);
    for (size_t i = 0; i < names.count; i++)
        holds |= rf_is_record_file(names.items[i], kind);
    rf_strings_clear(&names);
    return holds;
}

static void warn(const struct rf_record_file *file, const char *fault)
{
    if (file->warnings->count < MOST_WARNINGS)
        rf_strings_add_copy(file->warnings, rf_message_of("%s: %s", file->path.text, fault).text);
}

static bool ends_with(int descriptor, const char *text, size_t size)
{
    static char again[TAIL_BYTES + 1];
    size_t length = size < TAIL_BYTES ? size : TAIL_BYTES;

    /* Linux lets a read pass a write that is under way, but its local file systems make this wait.
     */
    lseek(descriptor, 0, SEEK_DATA);
    return pread(descriptor, again, length + 1, (off_t)(size - length)) == (ssize_t)length &&
           memcmp(again, text + size - length, length) == 0;
}

/* A read that meets a write may get half of each tail. So the end is read again, until two reads
 * agree. Returns the cause of a failure, or NULL. */
static const char *read_settled(struct rf_record_file *file, int descriptor)
{
    for (int try = 0; try < MOST_READS; try++) {
        struct stat status;
        ssize_t size;

        if (fstat(descriptor, &status) != 0)
            return strerror(errno);
        if (status.st_size > FILE_BYTES)
            return "it is too large, and is left out";
        free(file->text);
        file->text = rf_allocate((size_t)status.st_size + 1, 1);
        size = pread(descriptor, file->text, (size_t)status.st_size, 0);
        if (size < 0)
            return strerror(errno);
        file->unread = (struct rf_span){file->text, (size_t)size};
        if (ends_with(descriptor, file->text, (size_t)size))
            break;
    }
    return NULL;
}

bool rf_record_file_open(struct rf_record_file *file, const char *folder, const char *name,
                         struct rf_strings *warnings)
{
    struct rf_path path = rf_path_of("%s/%s", folder, name);
    /* A link or a pipe in another's folder must not lead an admin astray, or hold the report up. */
    int descriptor = rf_open_to_read(path.text, RF_REGULAR_FILE_NO_LINK);
    const char *fault;

    *file = (struct rf_record_file){.path = path, .warnings = warnings};
    if (descriptor < 0) {
        warn(file, errno == EINVAL || errno == EISDIR ? "it is no plain file" : strerror(errno));
        return false;
    }
    fault = read_settled(file, descriptor);
    close(descriptor);
    if (!(file->tokener = json_tokener_new()))
        rf_out_of_memory();
    if (fault) {
        warn(file, fault);
    } else if (rf_record_file_next(file)) {
        uint32_t format = rf_line_count(file, "format");

        if (format == RF_RECORDS_FORMAT)
            return true;
        warn(file, format == RF_UNSET ? "its first line is missing, so it is left out"
                                      : "it is left out, as it needs a newer rankfit");
    }
    rf_record_file_close(file);
    return false;
}

/* `*is_whole` is false if the line's writer was cut off. */
static struct rf_span next_line(struct rf_span *unread, bool *is_whole)
{
    struct rf_span line = {unread->at, 0};

    while (line.length < unread->length && line.at[line.length] != '\n' &&
           line.at[line.length] != '\r')
        line.length++;
    *is_whole = line.length < unread->length;
    unread->at += line.length + *is_whole;
    unread->length -= line.length + *is_whole;
    line.length = line.length < LINE_BYTES ? line.length : LINE_BYTES;
    return line;
}

bool rf_record_file_next(struct rf_record_file *file)
{
    while (file->unread.length) {
        bool is_whole;
        struct rf_span line = next_line(&file->unread, &is_whole);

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
    json_object_put(file->line);
    json_tokener_free(file->tokener);
    free(file->text);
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

void rf_line_copy(const struct rf_record_file *file, const char *key, char *buffer, size_t size)
{
    const char *text = rf_json_text(file->line, key);

    /* A letter that is cut in two becomes question marks of the same length. */
    snprintf(buffer, size, "%s", rf_message_of("%.*s", (int)size - 1, text ? text : "").text);
}

char *rf_line_text(const struct rf_record_file *file, const char *key, const char *otherwise)
{
    const char *text = rf_json_text(file->line, key);

    text = text ? text : otherwise;
    return text ? rf_format("%s", rf_message_of("%s", text).text) : NULL;
}
