/* Reads the rows of a duty log that is a table. libcsv splits a row into cells. It has to be told
 * the separator and where the table begins, and only the header shows those, so each of the first
 * lines is tried as the header with each separator. */
#include <csv.h>
#include <ctype.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/records/duty_log_rows.h"

enum {
    MOST_TITLE_LINES = 200
};

struct cursor {
    const char *at;
    size_t line;
    char separator; /* ' ' stands for any run of blanks */
};

struct header {
    size_t line, width;
    size_t columns[RF_LOG_FIELDS];
    enum rf_log_fit fits[RF_LOG_FIELDS];
    uint32_t found;
    const char *doubled; /* a field that has two columns */
};

struct table_row {
    struct cursor next;          /* where the next row begins */
    const struct header *header; /* NULL if the row is itself read as a header */
    struct header as_header;
    struct rf_log_row fields;
    size_t width, filled_width; /* up to the last cell, and the last that is not empty */
    const char *cell_start;
    struct rf_span as_typed; /* the cell under way, if it has a quote in its middle */
    bool has_ended, quote_is_open;
};

static void skip_line(struct cursor *cursor)
{
    cursor->at = strchrnul(cursor->at, '\n');
    cursor->at += *cursor->at == '\n';
    cursor->line++;
}

static void name_column(struct header *header, struct rf_span name)
{
    uint32_t field;
    enum rf_log_fit fit = rf_log_field_of(name, &field);

    if (fit && fit >= header->fits[field]) {
        if (fit == header->fits[field])
            header->doubled = rf_log_field_names[field];
        header->found += !header->fits[field];
        header->fits[field] = fit;
        header->columns[field] = header->width;
    }
    header->width++;
}

static void take_cell(void *text, size_t length, void *context)
{
    struct table_row *row = context;
    struct rf_span cell =
        row->as_typed.at ? row->as_typed : (struct rf_span){text ? text : "", length};

    if (!text && row->next.separator == ' ')
        return;
    if (!row->header)
        name_column(&row->as_header, cell);
    for (enum rf_log_field field = 0; row->header && field < RF_LOG_FIELDS; field++)
        if (row->header->columns[field] == row->width)
            rf_log_cell_set(&row->fields, field, cell);
    row->width++;
    row->filled_width = cell.length ? row->width : row->filled_width;
    row->cell_start = row->next.at;
    row->as_typed.at = NULL;
}

static void end_row(int letter, void *row)
{
    (void)letter;
    ((struct table_row *)row)->has_ended = true;
}

/* libcsv's lenient mode would read `"best" run` as an open quote, and swallow the rows after it. So
 * the parser is strict, and a cell that it refuses stays as typed. It gets a row cell by cell if
 * the row has quotes, or if tabs must be turned into the separator, and otherwise all at once. */
static struct table_row read_row(struct cursor start, const struct header *header)
{
    const char of_cell[] = {'\n', start.separator, start.separator == ' ' ? '\t' : '\0', '\0'};
    bool by_cell = start.separator == ' ' || start.at[strcspn(start.at, "\"\n")] == '"';
    struct table_row row = {start, header, .as_header.line = start.line, .fields.line = start.line,
                            .cell_start = start.at};
    struct csv_parser parser;

    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL | CSV_EMPTY_IS_NULL);
    csv_set_delim(&parser, (unsigned char)start.separator);
    while (*row.next.at && !row.has_ended) {
        const char *piece = row.next.at, *stop = piece + strcspn(piece, by_cell ? of_cell : "\n");

        if (piece + csv_parse(&parser, piece, (size_t)(stop - piece), take_cell, NULL, &row) < stop)
            row.as_typed =
                rf_span_trim((struct rf_span){row.cell_start, (size_t)(stop - row.cell_start)});
        row.next.at = stop + (*stop != '\0');
        row.next.line += *stop == '\n';
        if (*stop)
            csv_parse(&parser, *stop == '\n' ? stop : &start.separator, 1, take_cell, end_row,
                      &row);
        if (csv_error(&parser) == CSV_ENOMEM)
            rf_out_of_memory();
    }
    row.quote_is_open = csv_fini(&parser, take_cell, end_row, &row) != 0;
    if (row.quote_is_open) { /* The parser has run to the end of the text. */
        row.next = (struct cursor){row.cell_start, start.line, start.separator};
        skip_line(&row.next);
    }
    csv_free(&parser);
    return row;
}

/* Takes the line and the separator that name the most fields, and leaves the cursor after it. */
static struct header find_header(struct cursor *cursor)
{
    struct header best = {.line = 1};

    for (struct cursor start = *cursor;
         *start.at && start.line <= MOST_TITLE_LINES && best.found < RF_LOG_FIELDS;
         skip_line(&start)) {
        for (const char *separator = ",;\t| "; *separator; separator++) {
            struct table_row row =
                read_row((struct cursor){start.at, start.line, *separator}, NULL);

            if (row.as_header.found > best.found) {
                best = row.as_header;
                *cursor = row.next;
            }
        }
    }
    return best;
}

static bool check_header(const struct header *header, struct rf_log_notes *notes)
{
    if (header->found == 0)
        return RF_LOG_FAIL(
            notes, 1,
            "this is neither JSON Lines nor a table with the columns " RF_LOG_FIELD_LIST
            "; give a log that has them");
    for (enum rf_log_field field = 0; field < RF_LOG_FIELDS; field++)
        if (!header->fits[field])
            return RF_LOG_FAIL(notes, header->line,
                               "there is no column %s; the header must name " RF_LOG_FIELD_LIST,
                               rf_log_field_names[field]);
    return !header->doubled ||
           RF_LOG_FAIL(notes, header->line, "there are two columns for %s; keep one of them",
                       header->doubled);
}

static bool any_cell_has(const struct rf_log_row *row, int (*is_wanted)(int))
{
    for (enum rf_log_field field = 0; field < RF_LOG_FIELDS; field++)
        for (const char *letter = row->cells[field]; *letter; letter++)
            if (is_wanted((unsigned char)*letter))
                return true;
    return false;
}

/* A row without digits may hold units, a rule, or the header again, as a resumed run writes it. */
static bool skip_text_row(struct cursor start, const struct rf_log_row *row, struct header *header,
                          struct rf_log_notes *notes)
{
    struct header again = read_row(start, NULL).as_header;

    if (again.found > 1) {
        *header = again;
        return check_header(header, notes);
    }
    if (any_cell_has(row, isalpha))
        rf_log_warn(notes, RF_LOG_SKIPPED, row->line,
                    "this row has no numbers, and was skipped; all times are taken as seconds");
    return true;
}

/* Cells in the wrong columns would give wrong figures without any other sign. */
static bool check_width(const struct table_row *row, const struct header *header,
                        size_t usual_width, struct rf_log_notes *notes)
{
    bool fits = row->filled_width <= header->width &&
                (row->width <= header->width || row->width == usual_width);

    for (enum rf_log_field field = 0; field < RF_LOG_FIELDS; field++)
        fits &= header->columns[field] < row->width;
    return fits ||
           RF_LOG_FAIL(notes, row->fields.line, "this row has %zu cell%s and the header %zu; %s",
                       row->width, rf_plural(row->width), header->width,
                       row->width > header->width
                           ? "put quotes around a number or text that holds the separator"
                           : "complete the row or delete it");
}

static bool read_rows(struct cursor cursor, struct header header, struct rf_log_rows *rows,
                      struct rf_log_notes *notes)
{
    size_t usual_width = 0;

    while (*cursor.at) {
        struct cursor start = cursor;
        struct table_row row;
        bool is_last;

        if (cursor.at[0] == '#' && strchr(" #`", cursor.at[1])) { /* not #N/A */
            skip_line(&cursor);
            continue;
        }
        row = read_row(start, &header);
        cursor = row.next;
        is_last = !cursor.at[strspn(cursor.at, " \t\n")];
        if (is_last && (row.quote_is_open ||
                        (row.filled_width && row.width < header.width && cursor.at[-1] != '\n'))) {
            rf_log_warn(notes, RF_LOG_TORN, start.line,
                        "the last line is cut short, and was skipped");
        } else if (row.quote_is_open) {
            return RF_LOG_FAIL(notes, start.line, "a quote is never closed; close it or remove it");
        } else if (!any_cell_has(&row.fields, isdigit)) {
            if (!skip_text_row(start, &row.fields, &header, notes))
                return false;
        } else if (rf_log_row_has_values(&row.fields)) {
            if (!check_width(&row, &header, usual_width ? usual_width : row.width, notes))
                return false;
            usual_width = row.width;
            rf_log_rows_add(rows, &row.fields);
        }
    }
    return true;
}

bool rf_log_read_csv(const char *text, struct rf_log_rows *rows, struct rf_log_notes *notes)
{
    struct cursor cursor = {.at = text, .line = 1};
    struct header header = find_header(&cursor);

    if (header.found < RF_LOG_FIELDS && strstr(text, "\n{")) { /* JSON Lines below other lines */
        rf_log_read_json(text, rows, notes);
        return true;
    }
    rows->separator = cursor.separator;
    return check_header(&header, notes) && read_rows(cursor, header, rows, notes);
}
