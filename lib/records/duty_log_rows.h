/* The steps of reading a duty log. The CSV or the JSON reader turns its text into rows that hold
 * the four fields as text. Once all rows have shown which decimal mark they use, they become
 * readings, which hold numbers, and the readings become epochs. */
#pragma once

#include "lib/records/records.h"

enum rf_log_field {
    RF_LOG_EPOCH,
    RF_LOG_WORLD_SIZE,
    RF_LOG_GPU_SECONDS,
    RF_LOG_SECONDS,
    RF_LOG_FIELDS
};

#define RF_LOG_FIELD_LIST "epoch, world_size, gpu_seconds and epoch_train_seconds"
extern const char *const rf_log_field_names[RF_LOG_FIELDS];

/* Of each warning the first is shown, with a count of the rest. */
enum rf_log_warning {
    RF_LOG_TORN,
    RF_LOG_SKIPPED,
    RF_LOG_INCOMPLETE,
    RF_LOG_NO_COUNTER,
    RF_LOG_LATE_START,
    RF_LOG_GAP,
    RF_LOG_RESTART,
    RF_LOG_REPEAT,
    RF_LOG_UNCLEAR_RESUME,
    RF_LOG_NEARLY_ONE,
    RF_LOG_ABOVE_ONE,
    RF_LOG_NOT_CUMULATIVE,
    RF_LOG_DECIMAL_MARK,
    RF_LOG_WARNINGS
};

struct rf_log_notes {
    const char *path;
    struct rf_message first[RF_LOG_WARNINGS];
    size_t counts[RF_LOG_WARNINGS];
    bool has_whole_epoch;
    struct rf_message error;
};

/* These put the file and the line in front. */
void rf_log_warn(struct rf_log_notes *notes, enum rf_log_warning warning, size_t line,
                 const char *format, ...) RF_PRINTF(4);
void rf_log_locate(struct rf_message *message, const char *path, size_t line);
#define RF_LOG_FAIL(notes, line, ...)              \
    (rf_message_set(&(notes)->error, __VA_ARGS__), \
     rf_log_locate(&(notes)->error, (notes)->path, line), false)

#define RF_LOG_CELL_BYTES 48

struct rf_log_row {
    size_t line;
    char cells[RF_LOG_FIELDS][RF_LOG_CELL_BYTES]; /* "" where there is no value */
};

/* The rows are packed, as most cells are short. Start from all zeros, and free `bytes`. */
struct rf_log_rows {
    char *bytes;
    size_t size, room;
    size_t count;
    char separator; /* 0 for JSON */
};

void rf_log_rows_add(struct rf_log_rows *rows, const struct rf_log_row *row);
/* Gives the row at `*offset`, which begins at 0, and moves that on. False after the last. */
bool rf_log_rows_next(const struct rf_log_rows *rows, size_t *offset, struct rf_log_row *row);

void rf_log_cell_set(struct rf_log_row *row, enum rf_log_field field, struct rf_span text);
/* False for a row of other metrics. */
bool rf_log_row_has_values(const struct rf_log_row *row);

/* How well a column's or key's name fits a field. The better one is taken. */
enum rf_log_fit {
    RF_LOG_NO_FIT,
    RF_LOG_PLAIN,
    RF_LOG_PREFIXED
};

enum rf_log_fit rf_log_field_of(struct rf_span name, uint32_t *field);

/* In these, lines end with '\n' alone. */
bool rf_log_is_json(const char *text);
void rf_log_read_json(const char *text, struct rf_log_rows *rows, struct rf_log_notes *notes);
bool rf_log_read_csv(const char *text, struct rf_log_rows *rows, struct rf_log_notes *notes);

/* NAN unless the cell is a number with that decimal mark. The other mark may group thousands. */
double rf_log_number(const char *cell, char decimal_mark);

/* A row as numbers, NAN where it has none. */
struct rf_log_reading {
    size_t line;
    double values[RF_LOG_FIELDS];
};

/* Returns how many epochs it has put into `epochs`, at most `count`. It changes `readings`. */
size_t rf_log_make_epochs(struct rf_log_reading *readings, size_t count,
                          struct rf_epoch_record *epochs, struct rf_log_notes *notes);
