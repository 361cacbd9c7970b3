/* Turns a duty log's gpu_seconds, a counter that runs through the whole log, into each epoch's own
 * increase. Resumes and holes break the counter, and an epoch then gets a duty only where one
 * reading of the log is possible. */
#include <stdlib.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/records/duty_log_rows.h"

#define CLOCKS_DIFFER 1.02 /* the highest duty that rounding and two clocks explain */

static double epoch_of(const struct rf_log_reading *row)
{
    return row->values[RF_LOG_EPOCH];
}

static double counter_of(const struct rf_log_reading *row)
{
    return row->values[RF_LOG_GPU_SECONDS];
}

static double capacity_of(const struct rf_log_reading *row)
{
    return row->values[RF_LOG_WORLD_SIZE] * row->values[RF_LOG_SECONDS];
}

static bool is_complete(const struct rf_log_reading *row)
{
    return !isnan(counter_of(row) + capacity_of(row));
}

/* Loggers give each call a row, so an epoch's fields can lie on several. Returns the new count. */
static size_t join_parts(struct rf_log_reading *rows, size_t count)
{
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        struct rf_log_reading *last =
            kept && epoch_of(&rows[kept - 1]) == epoch_of(&rows[i]) ? &rows[kept - 1] : NULL;

        if (!last || (is_complete(last) && is_complete(&rows[i]))) {
            rows[kept++] = rows[i];
        } else if (!is_complete(last)) {
            for (enum rf_log_field field = 0; field < RF_LOG_FIELDS; field++)
                if (!isnan(rows[i].values[field]))
                    last->values[field] = rows[i].values[field];
        }
    }
    return kept;
}

/* Rows of other metrics may name the epoch and world_size too. Returns the new count. */
static size_t drop_timeless(struct rf_log_reading *rows, size_t count)
{
    size_t kept = 0;

    for (size_t i = 0; i < count; i++)
        if (!isnan(counter_of(&rows[i])) || !isnan(rows[i].values[RF_LOG_SECONDS]))
            rows[kept++] = rows[i];
    return kept;
}

static int by_epoch(const void *left, const void *right)
{
    return RF_COMPARE(epoch_of(left), epoch_of(right));
}

/* A table may be sorted by any column. With no epoch twice there was no repeat, whose order would
 * matter. */
static void undo_sorting(struct rf_log_reading *rows, size_t count)
{
    struct rf_log_reading *sorted =
        memcpy(rf_allocate(count, sizeof(*rows)), rows, count * sizeof(*rows));
    bool repeats = false;

    qsort(sorted, count, sizeof(*rows), by_epoch);
    for (size_t i = 1; i < count; i++)
        repeats |= epoch_of(&sorted[i]) == epoch_of(&sorted[i - 1]);
    if (!repeats)
        memcpy(rows, sorted, count * sizeof(*rows));
    free(sorted);
}

/* The rows that the training's present state comes from, by rising epoch. */
struct history {
    struct rf_log_reading *rows;
    size_t count;
};

static bool is_copy(const struct history *history, const struct rf_log_reading *row)
{
    const struct rf_log_reading *twin =
        bsearch(row, history->rows, history->count, sizeof(*row), by_epoch);

    return twin && counter_of(twin) == counter_of(row) && capacity_of(twin) == capacity_of(row);
}

/* Where the counter stood before `row`, if it has run on without a break. */
static double counter_before(const struct history *history, const struct rf_log_reading *row)
{
    const struct rf_log_reading *last;

    if (history->count == 0)
        return epoch_of(row) <= 1 ? 0 : NAN;
    last = &history->rows[history->count - 1];
    return epoch_of(last) + 1 == epoch_of(row) ? counter_of(last) : NAN;
}

static bool is_possible(double increase, const struct rf_log_reading *row)
{
    return increase > 0 && increase <= capacity_of(row) * CLOCKS_DIFFER;
}

/* The counter may have come from the checkpoint, begun at 0, or run on. */
static double increase_on_repeat(double checkpoint, double last, const struct rf_log_reading *row,
                                 struct rf_log_notes *notes)
{
    const double starts[] = {checkpoint, 0, last};
    double increase = NAN;
    bool is_clear = !isnan(checkpoint);

    rf_log_warn(notes, RF_LOG_REPEAT, row->line,
                "the log goes back to epoch %.0f, as after a resume; an epoch that ran twice "
                "counts twice",
                epoch_of(row));
    for (size_t i = 0; i < RF_COUNT_OF(starts); i++) {
        double possible = counter_of(row) - starts[i];

        if (is_possible(possible, row)) {
            is_clear &= isnan(increase) || increase == possible;
            increase = possible;
        }
    }
    if (is_clear && !isnan(increase))
        return increase;
    rf_log_warn(notes, RF_LOG_UNCLEAR_RESUME, row->line,
                "the log does not tell where gpu_seconds resumed, so epoch %.0f has no duty",
                epoch_of(row));
    return NAN;
}

static double increase_on_advance(const struct history *history, const struct rf_log_reading *row,
                                  struct rf_log_notes *notes)
{
    double before = counter_before(history, row);

    if (isnan(before) && history->count == 0)
        rf_log_warn(notes, RF_LOG_LATE_START, row->line,
                    "the log begins at epoch %.0f, which has no duty, as gpu_seconds includes the "
                    "epochs before it",
                    epoch_of(row));
    else if (isnan(before))
        rf_log_warn(notes, RF_LOG_GAP, row->line,
                    "epoch %.0f has no duty, as the log has no gpu_seconds for the epoch before it",
                    epoch_of(row));
    if (!(counter_of(row) < before))
        return counter_of(row) - before;
    rf_log_warn(notes, RF_LOG_RESTART, row->line,
                "gpu_seconds falls from %.10g to %.10g; %s epoch %.0f", before, counter_of(row),
                is_possible(counter_of(row), row) ? "it is taken to begin again at 0 with"
                                                  : "there is no duty for",
                epoch_of(row));
    return is_possible(counter_of(row), row) ? counter_of(row) : NAN;
}

static double next_increase(struct history *history, const struct rf_log_reading *row,
                            struct rf_log_notes *notes)
{
    size_t before = history->count;
    double increase = NAN;

    while (history->count && epoch_of(&history->rows[history->count - 1]) >= epoch_of(row))
        history->count--;
    if (isnan(counter_of(row)))
        rf_log_warn(notes, RF_LOG_NO_COUNTER, row->line,
                    "epoch %.0f has no gpu_seconds, and so no duty", epoch_of(row));
    else if (history->count < before)
        increase = increase_on_repeat(counter_before(history, row),
                                      counter_of(&history->rows[before - 1]), row, notes);
    else
        increase = increase_on_advance(history, row, notes);
    history->rows[history->count++] = *row;
    return increase;
}

static double checked(double increase, const struct rf_log_reading *row, struct rf_log_notes *notes)
{
    double duty = increase / capacity_of(row);

    if (duty > CLOCKS_DIFFER) {
        rf_log_warn(notes, RF_LOG_ABOVE_ONE, row->line,
                    "epoch %.0f would have a duty of %.3g, above 1, and is given none: gpu_seconds "
                    "rises by %.10g, but %.0f ranks x %.10g s are %.10g; check the three fields",
                    epoch_of(row), duty, increase, row->values[RF_LOG_WORLD_SIZE],
                    row->values[RF_LOG_SECONDS], capacity_of(row));
        return NAN;
    }
    if (duty > 1 + 1e-9)
        rf_log_warn(notes, RF_LOG_NEARLY_ONE, row->line,
                    "epoch %.0f has a duty of %.6g, just above 1; the times are rounded, or come "
                    "from different clocks",
                    epoch_of(row), duty);
    return increase;
}

/* By its third epoch a running total has left the first one's figure behind. */
static void check_cumulative(const struct rf_log_reading *rows, size_t count,
                             struct rf_log_notes *notes)
{
    for (size_t i = 0; i < count; i++)
        if (!is_possible(counter_of(&rows[i]), &rows[i]) ||
            counter_of(&rows[i]) > 1.5 * counter_of(&rows[0]))
            return;
    if (count >= 3)
        rf_log_warn(notes, RF_LOG_NOT_CUMULATIVE, rows[0].line,
                    "gpu_seconds hardly grows; if it is each epoch's own time, these duties are "
                    "wrong: log the total over all epochs so far");
}

size_t rf_log_make_epochs(struct rf_log_reading *readings, size_t count,
                          struct rf_epoch_record *epochs, struct rf_log_notes *notes)
{
    struct history history = {.rows = rf_allocate(count, sizeof(*readings))};
    size_t made = 0;

    count = drop_timeless(readings, join_parts(readings, count));
    undo_sorting(readings, count);
    for (const struct rf_log_reading *row = readings; row < readings + count; row++) {
        double increase;

        if (is_copy(&history, row))
            continue;
        notes->has_whole_epoch |= is_complete(row);
        increase = next_increase(&history, row, notes);
        if (capacity_of(row) > 0)
            epochs[made++] =
                (struct rf_epoch_record){(int64_t)epoch_of(row),
                                         (uint32_t)row->values[RF_LOG_WORLD_SIZE],
                                         {capacity_of(row), checked(increase, row, notes), NAN, NAN,
                                          NAN, NAN, NAN, NAN, NAN, NAN},
                                         1};
        else
            rf_log_warn(notes, RF_LOG_INCOMPLETE, row->line,
                        "epoch %.0f has no %s, and is left out", epoch_of(row),
                        rf_log_field_names[isnan(row->values[RF_LOG_WORLD_SIZE]) ? RF_LOG_WORLD_SIZE
                                                                                 : RF_LOG_SECONDS]);
    }
    check_cumulative(history.rows, history.count, notes);
    free(history.rows);
    return made;
}
