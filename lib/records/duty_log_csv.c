/* Tables. Only the header tells the separator, and where the table begins, so it is tried with
 * each; a CSV library would have to be told both. */
#include <ctype.h>
#include <string.h>

#include "lib/records/duty_log_rows.h"

enum {
    MOST_TITLE_LINES = 200
};

struct cursor {
    const char *at;
    size_t line;
    char separator; /* ' ' stands for any run of blanks */
    bool row_has_ended;
    bool quote_is_open;
};

struct header {
    size_t line, width;
    size_t columns[RF_LOG_FIELDS];
    enum rf_log_fit fits[RF_LOG_FIELDS];
    uint32_t found;
    const char *doubled; /* a field that has two columns */
};

static const char *skip_padding(const char *at, char separator)
{
    return at + strspn(at, separator == '\t' ? " " : " \t");
}

/* NULL if there is none. A doubled quote stands for one. */
static const char *closing_quote(const char *at)
{
    while ((at = strchr(at, '"')) && at[1] == '"')
        at += 2;
    return at;
}

/* False once the row has no more cells; the next call then begins the next row. */
static bool next_cell(struct cursor *cursor, struct rf_span *cell)
{
    const char stops[] = {'\n', cursor->separator, cursor->separator == ' ' ? '\t' : '\0', '\0'};
    const char *start, *quote = NULL, *end;

    if (cursor->row_has_ended) {
        cursor->row_has_ended = false;
        return false;
    }
    start = skip_padding(cursor->at, cursor->separator);
    if (*start == '"') {
        quote = closing_quote(start + 1);
        cursor->quote_is_open |= !quote;
    }
    end = quote ? quote : start;
    end += strcspn(end, stops);
    *cell = rf_span_trim((struct rf_span){start, (size_t)(end - start)});
    if (quote && quote == start + cell->length - 1)
        *cell = (struct rf_span){start + 1, cell->length - 2};
    if (cursor->separator == ' ')
        end = skip_padding(end, ' ');
    cursor->row_has_ended = !*end || *end == '\n';
    if (*end == '\n' || *end == cursor->separator)
        end++;
    for (; cursor->at < end; cursor->at++)
        cursor->line += *cursor->at == '\n';
    return true;
}

static void skip_line(struct cursor *cursor)
{
    cursor->at = strchrnul(cursor->at, '\n');
    cursor->at += *cursor->at == '\n';
    cursor->line++;
}

static struct header read_header(struct cursor *cursor)
{
    struct header header = {.line = cursor->line};

    for (struct rf_span cell; next_cell(cursor, &cell); header.width++) {
        enum rf_log_field field;
        enum rf_log_fit fit = rf_log_field_of(cell, &field);

        if (!fit || fit < header.fits[field])
            continue;
        if (fit == header.fits[field])
            header.doubled = rf_log_field_names[field];
        header.found += !header.fits[field];
        header.fits[field] = fit;
        header.columns[field] = header.width;
    }
    return header;
}

/* The line and the separator that name the most fields. Leaves the cursor after it. */
static struct header find_header(struct cursor *cursor)
{
    struct header best = {.line = 1};

    for (struct cursor start = *cursor;
         *start.at && start.line <= MOST_TITLE_LINES && best.found < RF_LOG_FIELDS;
         skip_line(&start)) {
        for (const char *separator = ",;\t| "; *separator; separator++) {
            struct cursor trial = {.at = start.at, .line = start.line, .separator = *separator};
            struct header header = read_header(&trial);

            if (header.found > best.found) {
                best = header;
                *cursor = trial;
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

struct table_row {
    struct rf_log_row fields;
    size_t width, filled_width; /* up to the last cell, and the last that is not empty */
};

static struct table_row read_row(struct cursor *cursor, const struct header *header)
{
    struct table_row row = {.fields.line = cursor->line};

    for (struct rf_span cell; next_cell(cursor, &cell);) {
        for (enum rf_log_field field = 0; field < RF_LOG_FIELDS; field++)
            if (header->columns[field] == row.width)
                rf_log_cell_set(&row.fields, field, cell);
        row.width++;
        if (cell.length)
            row.filled_width = row.width;
    }
    return row;
}

static bool any_cell_has(const struct rf_log_row *row, int (*is_wanted)(int))
{
    for (enum rf_log_field field = 0; field < RF_LOG_FIELDS; field++)
        for (const char *letter = row->cells[field]; *letter; letter++)
            if (is_wanted((unsigned char)*letter))
                return true;
    return false;
}

/* A row of units, a rule, or the header again, as a resumed run writes it. */
static bool pass_words(struct cursor start, const struct rf_log_row *row, struct header *header,
                       struct rf_log_notes *notes)
{
    struct header again = read_header(&start);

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
        row = read_row(&cursor, &header);
        is_last = !cursor.at[strspn(cursor.at, " \t\n")];
        if (is_last && row.filled_width &&
            (cursor.quote_is_open || (row.width < header.width && cursor.at[-1] != '\n'))) {
            rf_log_warn(notes, RF_LOG_TORN, start.line,
                        "the last line is cut short, and was skipped");
        } else if (cursor.quote_is_open) {
            return RF_LOG_FAIL(notes, start.line, "a quote is never closed; close it or remove it");
        } else if (!any_cell_has(&row.fields, isdigit)) {
            if (!pass_words(start, &row.fields, &header, notes))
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
