#include "lib/search/table.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/cells.h"
#include "lib/search/folder.h"
#include "lib/search/halving.h"
#include "lib/search/results.h"

enum {
    WIDEST_NAME = 48,
    METRIC_WIDTH = 12,
    STATUS_WIDTH = 22,
    MOST_RUNG_COLUMNS = 6
};

struct row {
    const struct rf_attempt *last; /* the furthest attempt that it has reached */
    uint32_t rungs_done;
    double rank_by; /* lower is better */
};

static int by_standing(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    bool a_runs = a->last->status == RF_ATTEMPT_RUNNING,
         b_runs = b->last->status == RF_ATTEMPT_RUNNING;

    if (a_runs != b_runs)
        return a_runs ? -1 : 1;
    if (a->rungs_done != b->rungs_done)
        return a->rungs_done > b->rungs_done ? -1 : 1;
    if (a->rank_by != b->rank_by)
        return a->rank_by < b->rank_by ? -1 : 1;
    return a->last < b->last ? -1 : 1;
}

static struct row *make_rows(const struct rf_search *search)
{
    const struct rf_definition *definition = search->definition;
    struct row *rows = rf_allocate(definition->candidate_count, sizeof(*rows));

    RF_FOR_EACH_ATTEMPT (attempt, search) {
        struct row *row = &rows[attempt->candidate];

        if (attempt->status != RF_ATTEMPT_ABSENT || attempt->rung == 0)
            row->last = attempt;
        if (attempt->status == RF_ATTEMPT_DONE) {
            row->rungs_done++;
            row->rank_by = definition->maximise ? -attempt->metric : attempt->metric;
        }
    }
    qsort(rows, definition->candidate_count, sizeof(*rows), by_standing);
    return rows;
}

static void print_status(const struct rf_search *search, const struct rf_attempt *attempt,
                         uint32_t winner, FILE *out)
{
    double seconds = rf_now() - attempt->started;
    uint32_t elapsed = seconds > 0 && seconds < UINT32_MAX ? (uint32_t)seconds : 0;

    if (attempt->status == RF_ATTEMPT_RUNNING && attempt->job_id)
        fprintf(out, "job %u, %u GPU%s", attempt->job_id, attempt->world_size,
                rf_plural(attempt->world_size));
    else if (attempt->status == RF_ATTEMPT_RUNNING)
        fprintf(out, "on %u GPU%s, %u:%02u", attempt->world_size, rf_plural(attempt->world_size),
                elapsed / 60, elapsed % 60);
    else
        fputs(attempt->candidate == winner ? "winner" : rf_attempt_status(search, attempt), out);
    fputs(rf_candidate_of(search, attempt)->is_fixed ? " (fixed)\n" : "\n", out);
}

/* Returns the lines that it has printed. */
static uint32_t print_rows(const struct rf_search *search, uint32_t most_rows, uint32_t width,
                           FILE *out)
{
    const struct rf_definition *definition = search->definition;
    uint32_t count = definition->candidate_count, shown = rf_min(count, most_rows);
    uint32_t name_width = sizeof("candidate") - 1, columns, first,
             winner = rf_search_winner(search);
    struct row *rows = make_rows(search);

    for (uint32_t i = 0; i < shown; i++)
        name_width = rf_max(name_width, rf_columns_of(rf_candidate_of(search, rows[i].last)->name));
    name_width =
        rf_min(name_width, width == UINT32_MAX ? width : rf_min(WIDEST_NAME, rf_max(width / 3, 9)));
    columns = rf_max((width - rf_min(width, name_width + STATUS_WIDTH)) / METRIC_WIDTH, 1);
    columns = rf_min(rf_min(columns, MOST_RUNG_COLUMNS), definition->algorithm.rung_count);
    first = search->rung + 1 - rf_min(search->rung + 1, columns);

    fputs(rf_cell_of("candidate", name_width).text, out);
    for (uint32_t rung = first; rung < first + columns; rung++) {
        char heading[32];

        snprintf(heading, sizeof(heading), "%s %u", definition->counts_steps ? "step" : "epoch",
                 definition->algorithm.targets[rung]);
        fprintf(out, " %*s", METRIC_WIDTH - 1, heading);
    }
    fputs("  status\n", out);
    for (uint32_t i = 0; i < shown; i++) {
        fputs(rf_cell_of(rf_candidate_of(search, rows[i].last)->name, name_width).text, out);
        for (uint32_t rung = first; rung < first + columns; rung++) {
            const struct rf_attempt *attempt = rf_attempt_of(search, rows[i].last->candidate, rung);

            if (attempt->status == RF_ATTEMPT_DONE)
                fprintf(out, " %*.5g", METRIC_WIDTH - 1, attempt->metric);
            else
                fprintf(out, "%*s", METRIC_WIDTH, "");
        }
        fputs("  ", out);
        print_status(search, rows[i].last, winner, out);
    }
    if (shown < count)
        fprintf(out, "and %u more\n", count - shown);
    free(rows);
    return 1 + shown + (shown < count);
}

static void print_heading(const struct rf_search *search, FILE *out)
{
    const struct rf_definition *definition = search->definition;

    fprintf(out, "%s: %s", search->name, rf_search_statuses[search->status]);
    if (!rf_search_has_ended(search))
        fprintf(out, " in rung %u of %u", search->rung + 1, definition->algorithm.rung_count);
    fprintf(out, ", for the %s %s\n", definition->maximise ? "highest" : "lowest",
            definition->metric);
}

void rf_table_print(const struct rf_search *search, FILE *out)
{
    struct rf_path checkpoint = rf_winner_checkpoint(search);
    uint32_t winner = rf_search_winner(search);

    print_heading(search, out);
    print_rows(search, UINT32_MAX, UINT32_MAX, out);
    RF_FOR_EACH_ATTEMPT (attempt, search) {
        struct rf_message line;

        if (attempt->status != RF_ATTEMPT_FAILED)
            continue;
        rf_message_set(&line, "%.100s failed in rung %u: %s",
                       rf_candidate_of(search, attempt)->name, attempt->rung + 1,
                       attempt->reason ? attempt->reason : "");
        fprintf(out, "%s\n", line.text);
    }
    if (winner != RF_NO_WINNER)
        fprintf(out, "winner: %s\n", search->definition->candidates[winner].name);
    if (checkpoint.text[0])
        fprintf(out, "checkpoint: %s\n", checkpoint.text);
}

static long log_size(const struct rf_display *display)
{
    struct stat status;

    return stat(display->log.text, &status) == 0 ? status.st_size : display->shown;
}

struct rf_display rf_display_open(const char *folder, FILE *out)
{
    struct rf_display display = {
        .out = out,
        .log = rf_search_log_path(folder),
        .is_live = isatty(fileno(out)) && !rf_span_is(rf_span_of(getenv("TERM")), "dumb"),
    };

    display.shown = log_size(&display);
    return display;
}

bool rf_display_is_behind(const struct rf_display *display)
{
    return log_size(display) != display->shown;
}

static void show_new_lines(struct rf_display *display, FILE *out)
{
    FILE *log = fopen(display->log.text, "re");
    char *line = NULL;
    size_t size = 0;

    if (display->drawn_lines)
        fprintf(out, "\033[%uF\033[J", display->drawn_lines);
    display->drawn_lines = 0;
    if (log && fseek(log, display->shown, SEEK_SET) == 0) {
        for (ssize_t length;
             (length = getline(&line, &size, log)) > 0 && line[length - 1] == '\n';) {
            fputs(line, out);
            display->shown += length;
        }
    }
    if (log)
        fclose(log);
    free(line);
}

void rf_display_update(struct rf_display *display, const struct rf_search *search)
{
    struct winsize screen = {0};
    char *text = NULL;
    size_t size = 0;
    FILE *frame = open_memstream(&text, &size); /* one write, so that it does not flicker */

    if (!frame)
        return;
    show_new_lines(display, frame);
    if (display->is_live) {
        if (ioctl(fileno(display->out), TIOCGWINSZ, &screen) != 0 || !screen.ws_row ||
            !screen.ws_col)
            screen = (struct winsize){24, 80, 0, 0};
        fputs("\033[?7l\n", frame); /* a line that wrapped would spoil the count */
        print_heading(search, frame);
        display->drawn_lines =
            2 + print_rows(search, rf_max(screen.ws_row, 9) - 8, screen.ws_col, frame);
        fputs("\033[?7h", frame);
    }
    fclose(frame);
    fwrite(text, 1, size, display->out);
    free(text);
}

void rf_display_close(struct rf_display *display)
{
    show_new_lines(display, display->out);
}
