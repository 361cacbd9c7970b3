#include "lib/search/table.h"

#include <string.h>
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
    PAGE_WIDTH = 80,
    LEAST_LABEL_WIDTH = 9
};

static struct rf_message status_of(const struct rf_search *search, const struct rf_attempt *attempt,
                                   uint32_t winner)
{
    const char *fixed = rf_candidate_of(search, attempt)->is_fixed ? " (fixed)" : "";
    double seconds = rf_now() - attempt->started;
    uint32_t elapsed = seconds > 0 && seconds < UINT32_MAX ? (uint32_t)seconds : 0;

    if (attempt->status == RF_ATTEMPT_RUNNING && attempt->job_id)
        return rf_message_of("job %u, %u GPU%s%s", attempt->job_id, attempt->world_size,
                             rf_plural(attempt->world_size), fixed);
    if (attempt->status == RF_ATTEMPT_RUNNING)
        return rf_message_of("on %u GPU%s, %u:%02u%s", attempt->world_size,
                             rf_plural(attempt->world_size), elapsed / 60, elapsed % 60, fixed);
    return rf_message_of(
        "%s%s", attempt->candidate == winner ? "winner" : rf_attempt_status(search, attempt),
        fixed);
}

static struct rf_message heading_of(const struct rf_definition *definition, uint32_t rung)
{
    return rf_message_of("%s %u", definition->counts_steps ? "step" : "epoch",
                         definition->algorithm.targets[rung]);
}

static struct rf_message metric_of(const struct rf_attempt *attempt)
{
    return attempt && attempt->status == RF_ATTEMPT_DONE ? rf_message_of("%.5g", attempt->metric)
                                                         : (struct rf_message){""};
}

/* Each rung has a column if all fit. Otherwise a row has its furthest rung and the metric there.
 * Returns the lines that it has printed. */
static uint32_t print_rows(const struct rf_search *search, uint32_t most_rows, uint32_t width,
                           FILE *out)
{
    const struct rf_definition *definition = search->definition;
    uint32_t count = definition->candidate_count, shown = rf_min(count, most_rows);
    uint32_t rungs = definition->algorithm.rung_count, winner = rf_search_winner(search);
    uint32_t label_width = LEAST_LABEL_WIDTH, status_width = strlen("eliminated");
    uint32_t cell = strlen(heading_of(definition, rungs - 1).text), rest;
    struct rf_standing *rows = rf_standings(search, true);
    bool has_all;

    for (const struct rf_standing *row = rows; row < rows + shown; row++) {
        label_width = rf_max(label_width, rf_columns_of(rf_candidate_of(search, row->last)->label));
        status_width = rf_max(status_width, strlen(status_of(search, row->last, winner).text));
        for (uint32_t rung = 0; rung < rungs; rung++)
            cell = rf_max(
                cell, strlen(metric_of(rf_attempt_of(search, row->last->candidate, rung)).text));
    }
    cell += 2;
    has_all = rungs <= 2 || label_width + rungs * cell + 2 + status_width <= width;
    rest = (has_all ? rungs : 2) * cell + 2 + status_width;
    label_width = rf_min(label_width, rf_max(width - rf_min(width, rest), LEAST_LABEL_WIDTH));

    fputs(rf_cell_of("candidate", label_width).text, out);
    for (uint32_t rung = 0; has_all && rung < rungs; rung++)
        fprintf(out, "%*s", (int)cell, heading_of(definition, rung).text);
    if (!has_all)
        fprintf(out, "%*s%*s", (int)cell, "reached", (int)cell, "metric");
    fputs("  status\n", out);
    for (const struct rf_standing *row = rows; row < rows + shown; row++) {
        fputs(rf_cell_of(rf_candidate_of(search, row->last)->label, label_width).text, out);
        for (uint32_t rung = 0; has_all && rung < rungs; rung++)
            fprintf(out, "%*s", (int)cell,
                    metric_of(rf_attempt_of(search, row->last->candidate, rung)).text);
        if (!has_all)
            fprintf(out, "%*s%*s", (int)cell,
                    row->done ? heading_of(definition, row->done->rung).text : "", (int)cell,
                    metric_of(row->done).text);
        fprintf(out, "  %s", status_of(search, row->last, winner).text);
        if (row->last->status == RF_ATTEMPT_RUNNING && row->last->reason)
            fprintf(out, ", %s", rf_message_of("%s", row->last->reason).text);
        fputc('\n', out);
    }
    if (shown < count)
        fprintf(out, "and %u more\n", count - shown);
    free(rows);
    return 1 + shown + (shown < count);
}

static void print_wrapped(const char *text, FILE *out)
{
    size_t column = 0;

    for (struct rf_span rest = rf_span_of(text), word; rf_span_next(&rest, " ", &word);) {
        bool breaks = column && column + 1 + word.length > PAGE_WIDTH;

        fprintf(out, "%s%.*s", breaks ? "\n  " : column ? " " : "", (int)word.length, word.at);
        column = (breaks ? 2 : column + (column > 0)) + word.length;
    }
    fputc('\n', out);
}

/* A label may not show all of a candidate. */
static void print_winner(const struct rf_candidate *winner, FILE *out)
{
    fprintf(out, "winner: %s\n", winner->values ? winner->label : winner->name);
    for (size_t i = 0; winner->values && i < winner->parameters.count; i += 2)
        fprintf(out, "  %s\n",
                rf_message_of("%s=%s", winner->parameters.items[i], winner->parameters.items[i + 1])
                    .text);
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

static struct winsize screen_of(FILE *out)
{
    struct winsize screen = {0};

    if (ioctl(fileno(out), TIOCGWINSZ, &screen) != 0 || !screen.ws_row || !screen.ws_col)
        screen = (struct winsize){24, PAGE_WIDTH, 0, 0};
    return screen;
}

void rf_table_print(const struct rf_search *search, FILE *out)
{
    struct rf_path checkpoint = rf_winner_checkpoint(search);
    uint32_t winner = rf_search_winner(search);

    print_heading(search, out);
    print_rows(search, UINT32_MAX, rf_max(screen_of(out).ws_col, PAGE_WIDTH), out);
    for (size_t i = 0; i < search->definition->legends.count; i++)
        print_wrapped(search->definition->legends.items[i], out);
    RF_FOR_EACH_ATTEMPT (attempt, search) {
        struct rf_message line;

        if (attempt->status != RF_ATTEMPT_FAILED)
            continue;
        rf_message_set(&line, "%s failed in rung %u: %s", rf_candidate_of(search, attempt)->label,
                       attempt->rung + 1, attempt->reason ? attempt->reason : "");
        fprintf(out, "%s\n", line.text);
    }
    if (winner != RF_NO_WINNER)
        print_winner(&search->definition->candidates[winner], out);
    if (checkpoint.text[0])
        fprintf(out, "checkpoint: %s\n", checkpoint.text);
    else if (winner != RF_NO_WINNER && search->definition->algorithm.resumes)
        fputs("checkpoint: none, as it has been pruned or removed\n", out);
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
    char *text = NULL;
    size_t size = 0;
    FILE *frame = open_memstream(&text, &size); /* one write, so that it does not flicker */

    if (!frame)
        return;
    show_new_lines(display, frame);
    if (display->is_live) {
        struct winsize screen = screen_of(display->out);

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
