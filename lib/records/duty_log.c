#include "lib/records/duty_log.h"

#include <errno.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/encoding.h"
#include "lib/base/files.h"
#include "lib/base/typography.h"
#include "lib/records/duty_log_rows.h"
#include "lib/records/epochs.h"

enum {
    LARGEST_MEBIBYTES = 512,
    /* An epoch takes a hundred times as much memory in a report as in the log. */
    MOST_EPOCHS = 100000,
    LAST_EPOCHS = 100 /* are never merged */
};

/* The cure for a file that is no text, or NULL. */
static const char *packed_format(struct rf_span bytes)
{
    if (rf_span_skip(&bytes, "PK\3\4") || rf_span_skip(&bytes, "\xd0\xcf\x11\xe0"))
        return "a workbook or a zip archive; save the sheet as CSV";
    if (rf_span_skip(&bytes, "\x1f\x8b"))
        return "compressed; unpack it with gunzip";
    return NULL;
}

/* Ends every line with \n, in place. NULs go too, as a crash leaves runs of them in a file. */
static void unify_lines(char *text, size_t size)
{
    char *to = text;

    for (const char *at = text; at < text + size; at++) {
        if (*at == '\r' && at[at[1] == '\r' ? 2 : 1] != '\n')
            *to++ = '\n';
        else if (*at && *at != '\r' && *at != '\x1a')
            *to++ = *at;
    }
    *to = '\0';
}

static char *load_text(const char *path, struct rf_message *error)
{
    size_t size = 0;
    char *bytes = rf_file_read(path, (size_t)LARGEST_MEBIBYTES << 20, &size, error), *text = NULL;
    const char *format = packed_format((struct rf_span){bytes, size});

    if (!bytes && errno == EFBIG)
        rf_message_set(error, "%s has more than %d MiB; keep only the rows with gpu_seconds", path,
                       LARGEST_MEBIBYTES);
    else if (format)
        rf_message_set(error, "%s is %s", path, format);
    else if (bytes && !(text = rf_to_utf8(bytes, &size, error)))
        rf_message_set(error, "%s: %s", path, error->text);
    if (text)
        unify_lines(text, rf_typography_undo(text, size));
    free(bytes);
    return text;
}

static char other_mark(char mark)
{
    return mark == '.' ? ',' : '.';
}

static bool read_cell(const struct rf_log_row *row, enum rf_log_field field, char decimal_mark,
                      double *value, struct rf_log_notes *notes)
{
    const char *cell = row->cells[field], *name = rf_log_field_names[field];
    bool is_count = field == RF_LOG_EPOCH || field == RF_LOG_WORLD_SIZE;
    int least = field == RF_LOG_WORLD_SIZE;

    *value = rf_log_number(cell, decimal_mark);
    if (isnan(*value))
        *value = rf_log_number(cell, other_mark(decimal_mark));
    if (!*cell)
        return true;
    if (isnan(*value))
        return RF_LOG_FAIL(notes, row->line,
                           "%s is '%s', which is not a plain number; correct it, or delete the row",
                           name, cell);
    if (is_count && (*value < least || *value != floor(*value) || *value > INT32_MAX))
        return RF_LOG_FAIL(notes, row->line, "%s is %s; give a whole number from %d to %d", name,
                           cell, least, INT32_MAX);
    return (*value >= 0 && *value <= 1e15) ||
           RF_LOG_FAIL(notes, row->line, "%s is %s; give seconds, from 0 to 1e15", name, cell);
}

static bool read_row(const struct rf_log_row *row, char decimal_mark,
                     struct rf_log_reading *reading, struct rf_log_notes *notes)
{
    reading->line = row->line;
    for (enum rf_log_field field = 0; field < RF_LOG_FIELDS; field++)
        if (!read_cell(row, field, decimal_mark, &reading->values[field], notes))
            return false;
    return row->cells[RF_LOG_EPOCH][0] ||
           RF_LOG_FAIL(notes, row->line, "this row has no epoch; add it, or delete the row");
}

static bool interpret(const struct rf_log_rows *rows, char decimal_mark, struct rf_duty_log *log,
                      struct rf_log_notes *notes)
{
    struct rf_log_reading *readings = rf_allocate(rows->count, sizeof(*readings));
    struct rf_log_row row;
    size_t count = 0;
    bool sound = true;

    for (size_t offset = 0; sound && rf_log_rows_next(rows, &offset, &row);)
        /* A run's settings name world_size too. */
        if (row.cells[RF_LOG_EPOCH][0] || row.cells[RF_LOG_GPU_SECONDS][0] ||
            row.cells[RF_LOG_SECONDS][0])
            sound = read_row(&row, decimal_mark, &readings[count++], notes);
    log->epochs = rf_allocate(count, sizeof(*log->epochs));
    log->count = sound ? rf_log_make_epochs(readings, count, log->epochs, notes) : 0;
    free(readings);
    return sound;
}

/* Whether this reading of the numbers gives a counter that rises, and no faster than it can. */
static bool makes_sense(const struct rf_log_rows *rows, char decimal_mark)
{
    struct rf_log_notes notes = {.path = ""};
    struct rf_duty_log log = {0};
    bool sound = interpret(rows, decimal_mark, &log, &notes);

    rf_duty_log_clear(&log);
    return sound && !notes.counts[RF_LOG_RESTART] && !notes.counts[RF_LOG_ABOVE_ONE];
}

/* What the cells say about the decimal mark. */
struct marks {
    bool has_point, has_comma;
    char unclear[RF_LOG_CELL_BYTES]; /* the first such as 1,234 */
    size_t unclear_line;
};

static void note_marks(struct marks *marks, const char cell[RF_LOG_CELL_BYTES], size_t line)
{
    bool fits_point = !isnan(rf_log_number(cell, '.'));
    bool fits_comma = !isnan(rf_log_number(cell, ','));

    marks->has_point |= fits_point && !fits_comma;
    marks->has_comma |= fits_comma && !fits_point;
    if (!marks->unclear[0] && fits_point && fits_comma && strpbrk(cell, ".,")) {
        memcpy(marks->unclear, cell, sizeof(marks->unclear));
        marks->unclear_line = line;
    }
}

static struct marks find_marks(const struct rf_log_rows *rows)
{
    struct marks marks = {0};
    struct rf_log_row row = {0};

    for (size_t offset = 0; rf_log_rows_next(rows, &offset, &row);)
        for (enum rf_log_field field = 0; field < RF_LOG_FIELDS; field++)
            note_marks(&marks, row.cells[field], row.line);
    return marks;
}

static bool choose_decimal_mark(const struct rf_log_rows *rows, char *mark,
                                struct rf_log_notes *notes)
{
    struct marks marks = find_marks(rows);
    bool point_fits, comma_fits;

    *mark = rows->separator && marks.has_comma && !marks.has_point ? ',' : '.';
    if (!marks.unclear[0] || !rows->separator || marks.has_point != marks.has_comma ||
        (rows->separator == ',' && strchr(marks.unclear, '.')))
        return true;
    point_fits = makes_sense(rows, '.');
    comma_fits = makes_sense(rows, ',');
    if (point_fits == comma_fits && !(point_fits && strchr(marks.unclear, '.')))
        return RF_LOG_FAIL(notes, marks.unclear_line,
                           "'%s' can be %.10g or %.10g; save the log without thousands separators, "
                           "and with more or fewer than three decimals",
                           marks.unclear, rf_log_number(marks.unclear, '.'),
                           rf_log_number(marks.unclear, ','));
    *mark = point_fits ? '.' : ',';
    rf_log_warn(notes, RF_LOG_DECIMAL_MARK, marks.unclear_line,
                "'%s' is read as %.10g, not as %.10g, and so are numbers like it", marks.unclear,
                rf_log_number(marks.unclear, *mark),
                rf_log_number(marks.unclear, other_mark(*mark)));
    return true;
}

static bool read_text(const char *text, struct rf_duty_log *log, struct rf_log_notes *notes)
{
    struct rf_log_rows rows = {0};
    bool sound = true;
    char decimal_mark;

    if (!text[strspn(text, " \t\n")])
        return RF_FAIL(&notes->error, "%s is empty; give a log with " RF_LOG_FIELD_LIST,
                       notes->path);
    if (rf_log_is_json(text))
        rf_log_read_json(text, &rows, notes);
    else
        sound = rf_log_read_csv(text, &rows, notes);
    sound = sound && choose_decimal_mark(&rows, &decimal_mark, notes) &&
            (!rows.count || interpret(&rows, decimal_mark, log, notes));
    free(rows.bytes);
    return sound;
}

static bool check_not_empty(const struct rf_duty_log *log, struct rf_log_notes *notes)
{
    const char *hint = "";

    if (log->count && notes->has_whole_epoch)
        return true;
    for (enum rf_log_warning warning = 0; warning <= RF_LOG_NO_COUNTER; warning++)
        if (notes->counts[warning])
            hint = notes->first[warning].text;
    return RF_FAIL(&notes->error,
                   "%s has no whole epoch; log " RF_LOG_FIELD_LIST " at the end of each%s%s%s",
                   notes->path, *hint ? " (" : "", hint, *hint ? ")" : "");
}

static void sum_up(struct rf_duty_log *log)
{
    size_t merged;

    log->known = RF_NO_TRAINING;
    for (size_t i = 0; i < log->count; i++)
        if (!isnan(log->epochs[i].time.compute))
            rf_training_time_add(&log->known, &log->epochs[i].time);
    if (log->count <= MOST_EPOCHS)
        return;
    rf_strings_add(&log->warnings,
                   rf_format("The log has %zu epochs, so all but the last %d are shown in groups.",
                             log->count, LAST_EPOCHS));
    merged = rf_epochs_merge(log->epochs, log->count - LAST_EPOCHS, MOST_EPOCHS - LAST_EPOCHS);
    memmove(log->epochs + merged, log->epochs + log->count - LAST_EPOCHS,
            LAST_EPOCHS * sizeof(*log->epochs));
    log->count = merged + LAST_EPOCHS;
}

bool rf_duty_log_read(const char *path, struct rf_duty_log *log, struct rf_message *error)
{
    struct rf_log_notes notes = {.path = path};
    char *text = load_text(path, &notes.error);
    bool sound;

    *log = (struct rf_duty_log){0};
    sound = text && read_text(text, log, &notes) && check_not_empty(log, &notes);
    free(text);
    if (!sound) {
        rf_duty_log_clear(log);
        *error = notes.error;
        return false;
    }
    for (enum rf_log_warning warning = 0; warning < RF_LOG_WARNINGS; warning++) {
        if (notes.counts[warning] == 1)
            rf_strings_add_copy(&log->warnings, notes.first[warning].text);
        else if (notes.counts[warning])
            rf_strings_add(&log->warnings,
                           rf_format("%s (and %zu more like it)", notes.first[warning].text,
                                     notes.counts[warning] - 1));
    }
    sum_up(log);
    return true;
}

void rf_duty_log_clear(struct rf_duty_log *log)
{
    free(log->epochs);
    rf_strings_clear(&log->warnings);
    *log = (struct rf_duty_log){0};
}
