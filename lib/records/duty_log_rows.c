#include "lib/records/duty_log_rows.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"

const char *const rf_log_field_names[RF_LOG_FIELDS] = {"epoch", "world_size", "gpu_seconds",
                                                       "epoch_train_seconds"};

void rf_log_locate(struct rf_message *message, const char *path, size_t line)
{
    size_t cut = strlen(path) > 160 ? strlen(path) - 160 : 0; /* That leaves room for the fix. */

    rf_message_locate(message, rf_message_of("%s%s", cut ? "..." : "", path + cut).text, line);
}

void rf_log_warn(struct rf_log_notes *notes, enum rf_log_warning warning, size_t line,
                 const char *format, ...)
{
    va_list arguments;

    if (notes->counts[warning]++)
        return;
    va_start(arguments, format);
    rf_message_set_list(&notes->first[warning], format, arguments);
    va_end(arguments);
    rf_log_locate(&notes->first[warning], basename(notes->path), line);
}

void rf_log_rows_add(struct rf_log_rows *rows, const struct rf_log_row *row)
{
    char *end;

    if (rows->room - rows->size < sizeof(*row)) {
        rows->room += rows->room / 2 + sizeof(*row);
        rows->bytes = realloc(rows->bytes, rows->room);
    }
    if (!rows->bytes)
        rf_out_of_memory();
    end = mempcpy(rows->bytes + rows->size, &row->line, sizeof(row->line));
    for (enum rf_log_field field = 0; field < RF_LOG_FIELDS; field++)
        end = stpcpy(end, row->cells[field]) + 1;
    rows->size = (size_t)(end - rows->bytes);
    rows->count++;
}

bool rf_log_rows_next(const struct rf_log_rows *rows, size_t *offset, struct rf_log_row *row)
{
    if (*offset == rows->size)
        return false;
    memcpy(&row->line, rows->bytes + *offset, sizeof(row->line));
    *offset += sizeof(row->line);
    for (enum rf_log_field field = 0; field < RF_LOG_FIELDS; field++)
        *offset +=
            (size_t)(stpcpy(row->cells[field], rows->bytes + *offset) - row->cells[field]) + 1;
    return true;
}

void rf_log_cell_set(struct rf_log_row *row, enum rf_log_field field, struct rf_span text)
{
    char *cell = row->cells[field];
    uint32_t unused;

    text = rf_span_trim(text);
    if (text.length && !isdigit((unsigned char)text.at[0]) &&
        rf_span_to_choice(text, "nan|-nan|null|none|na|n/a|#n/a|-", &unused))
        cell[0] = '\0';
    else if (!rf_span_copy(text, cell, RF_LOG_CELL_BYTES))
        snprintf(cell, RF_LOG_CELL_BYTES, "%.40s...", text.at); /* no longer a number */
}

bool rf_log_row_has_values(const struct rf_log_row *row)
{
    return row->cells[RF_LOG_WORLD_SIZE][0] || row->cells[RF_LOG_GPU_SECONDS][0] ||
           row->cells[RF_LOG_SECONDS][0];
}

enum rf_log_fit rf_log_field_of(struct rf_span name, uint32_t *field)
{
    char letters[32];
    struct rf_span bare = {letters, 0};
    bool is_prefixed;

    /* A chart's export puts the run's name in front. */
    for (const char *dash; (dash = memmem(name.at, name.length, " - ", 3));)
        name = (struct rf_span){dash + 3, name.length - (size_t)(dash + 3 - name.at)};
    name = rf_span_trim(name);
    if (name.length > 3 && (memcmp(name.at + name.length - 3, "(s)", 3) == 0 ||
                            memcmp(name.at + name.length - 3, "[s]", 3) == 0))
        name.length -= 3;
    for (size_t i = 0; i < name.length && bare.length < sizeof(letters); i++)
        if (!strchr(" \t\n_-./`'*#", name.at[i]))
            letters[bare.length++] = (char)tolower((unsigned char)name.at[i]);
    is_prefixed = rf_span_skip(&bare, "progress");
    if (!rf_span_to_choice(bare, "epoch|worldsize|gpuseconds|epochtrainseconds", field))
        return RF_LOG_NO_FIT;
    return is_prefixed ? RF_LOG_PREFIXED : RF_LOG_PLAIN;
}

/* The length of the thousands mark at `at`, or 0. */
static size_t thousands_mark_at(const char *at, char decimal_mark)
{
    static const char *const marks[] = {".", ",", " ", "'", "\u2019", "\u00a0", "\u2009", "\u202f"};

    for (size_t i = 0; *at != decimal_mark && i < RF_COUNT_OF(marks); i++)
        if (strncmp(at, marks[i], strlen(marks[i])) == 0)
            return strlen(marks[i]);
    return 0;
}

double rf_log_number(const char *cell, char decimal_mark)
{
    static const char digits[] = "0123456789";
    size_t length = strspn(cell, digits), mark;
    char plain[RF_LOG_CELL_BYTES], *to = mempcpy(plain, cell, length), *end;
    bool may_group = length >= 1 && length <= 3 && *cell != '0';
    double value;

    cell += length;
    while (may_group && (mark = thousands_mark_at(cell, decimal_mark)) &&
           strspn(cell + mark, digits) == 3) {
        to = mempcpy(to, cell + mark, 3);
        cell += mark + 3;
    }
    if (*cell == decimal_mark) {
        *to++ = '.';
        cell++;
    }
    if (cell[strspn(cell, "0123456789eE+-")])
        return NAN;
    stpcpy(to, cell);
    value = strtod(plain, &end);
    return end > plain && !*end && isfinite(value) ? value : NAN;
}
