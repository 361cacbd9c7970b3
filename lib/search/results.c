#include "lib/search/results.h"

#include <math.h>
#include <stdio.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/cells.h"
#include "lib/base/files.h"
#include "lib/search/columns.h"
#include "lib/search/folder.h"
#include "lib/search/halving.h"

enum {
    MOST_COLUMNS = 1000 /* of parameters in the CSV, and as many of metrics */
};

const char *rf_attempt_status(const struct rf_search *search, const struct rf_attempt *attempt)
{
    switch (attempt->status) {
    case RF_ATTEMPT_WAITING:
        if (attempt->is_displaced)
            return "eliminated";
        return attempt->paused_try ? "paused" : "waiting";
    case RF_ATTEMPT_RUNNING:
        return "running";
    case RF_ATTEMPT_FAILED:
        return "failed";
    default:
        if (attempt->rung >= (search->definition->pattern
                                  ? search->definition->algorithm.rung_count - 1
                                  : search->rung))
            return attempt->is_displaced ? "eliminated" : "finished";
        return rf_attempt_counts(attempt + 1) ? "promoted" : "eliminated";
    }
}

static int by_standing(const void *left, const void *right)
{
    const struct rf_standing *a = left, *b = right;
    uint32_t a_rungs = a->done ? a->done->rung + 1 : 0, b_rungs = b->done ? b->done->rung + 1 : 0;

    if (a->is_on_top != b->is_on_top)
        return a->is_on_top ? -1 : 1;
    if (a_rungs != b_rungs)
        return RF_COMPARE(b_rungs, a_rungs);
    return a->rank_by != b->rank_by ? RF_COMPARE(a->rank_by, b->rank_by)
                                    : RF_COMPARE(a->last, b->last);
}

struct rf_standing *rf_standings(const struct rf_search *search, bool running_first)
{
    const struct rf_definition *definition = search->definition;
    struct rf_standing *rows = rf_allocate(definition->candidate_count, sizeof(*rows));

    RF_FOR_EACH_ATTEMPT (attempt, search) {
        struct rf_standing *row = &rows[attempt->candidate];

        if (attempt->rung && (row->done != attempt - 1 || !rf_attempt_counts(attempt)))
            continue;
        row->last = attempt;
        row->is_on_top = running_first && attempt->status == RF_ATTEMPT_RUNNING;
        if (attempt->status == RF_ATTEMPT_DONE) {
            row->done = attempt;
            row->rank_by = definition->maximise ? -attempt->metric : attempt->metric;
        }
    }
    qsort(rows, definition->candidate_count, sizeof(*rows), by_standing);
    return rows;
}

struct rf_path rf_winner_checkpoint(const struct rf_search *search)
{
    uint32_t winner = rf_search_winner(search), last = search->definition->algorithm.rung_count - 1;
    struct rf_path path = {""};

    if (winner != RF_NO_WINNER && search->definition->pattern)
        path = rf_candidate_path(search, rf_attempt_of(search, winner, last), RF_OUTPUT);
    else if (winner != RF_NO_WINNER)
        path = rf_try_path(search, rf_attempt_of(search, winner, last), RF_CHECKPOINT);
    return rf_tree_stat(path.text).bytes ? path : (struct rf_path){""};
}

static uint32_t world_size_of(const struct rf_attempt *attempt)
{
    return attempt->status == RF_ATTEMPT_WAITING ? 0 : attempt->world_size;
}

static uint32_t accumulation_of(const struct rf_search *search, const struct rf_attempt *attempt)
{
    return rf_candidate_accumulation(search->definition, rf_candidate_of(search, attempt),
                                     world_size_of(attempt));
}

static json_object *add_entry(json_object *list, const struct rf_search *search,
                              const struct rf_attempt *attempt)
{
    json_object *entry = rf_json_append_object(list);

    rf_json_add_text(entry, "name", rf_candidate_of(search, attempt)->name);
    rf_json_add_text(entry, "label", rf_candidate_of(search, attempt)->label);
    rf_json_add_text(entry, "status", rf_attempt_status(search, attempt));
    rf_json_add_text(entry, "reason", attempt->reason);
    json_object_object_add(entry, "parameters",
                           rf_parameters_json(rf_candidate_of(search, attempt)));
    return entry;
}

static void add_attempt(json_object *list, const struct rf_search *search,
                        const struct rf_attempt *attempt)
{
    json_object *entry = add_entry(list, search, attempt);
    bool done = attempt->status == RF_ATTEMPT_DONE;

    rf_json_add_count_or_null(entry, "world_size", world_size_of(attempt));
    rf_json_add_count_or_null(entry, "accumulation_steps", accumulation_of(search, attempt));
    rf_json_add_number(entry, "metric", done ? attempt->metric : NAN);
    rf_json_add_number(entry, "seconds", done ? round(attempt->seconds * 1000) / 1000 : NAN);
    json_object_object_add(entry, "metrics", rf_metrics_json(search, attempt));
}

static void add_standings(json_object *list, const struct rf_search *search)
{
    struct rf_standing *rows = rf_standings(search, false);

    for (const struct rf_standing *row = rows; row < rows + search->definition->candidate_count;
         row++) {
        json_object *curve = rf_json_add_array(add_entry(list, search, row->last), "curve");

        for (uint32_t rung = 0; row->done && rung <= row->done->rung; rung++) {
            double metric = rf_attempt_of(search, row->done->candidate, rung)->metric;

            json_object_array_add(
                curve, json_object_new_double_s(metric, rf_number_text(metric, (char[32]){0})));
        }
    }
    free(rows);
}

/* Lists the keys of the entries' `group`, in the order in which they first appear. */
static void add_columns(json_object *results, const char *group, const struct rf_strings *scales)
{
    json_object *seen = json_object_new_object(), *columns = rf_json_add_array(results, group);

    for (size_t rung = 0; rung < rf_json_count(results, "rungs"); rung++) {
        json_object *listed = rf_json_item(results, "rungs", rung);

        for (size_t i = 0; i < rf_json_count(listed, "candidates"); i++) {
            json_object *values =
                json_object_object_get(rf_json_item(listed, "candidates", i), group);
            json_object_iter value;

            json_object_object_foreachC(values, value)
            {
                const char *name = value.key;

                if (json_object_object_get(seen, name))
                    continue;
                json_object_object_add(seen, name, json_object_get(rf_json_append_object(columns)));
                rf_json_add_text(json_object_object_get(seen, name), "name", name);
            }
        }
    }
    for (size_t i = 0; scales && i < scales->count; i += 2)
        rf_json_add_text(json_object_object_get(seen, scales->items[i]), "scale",
                         scales->items[i + 1]);
    json_object_put(seen);
}

json_object *rf_results_json(const struct rf_search *search)
{
    const struct rf_definition *definition = search->definition;
    json_object *results = json_object_new_object(), *objective, *rungs;
    struct rf_path checkpoint = rf_winner_checkpoint(search);
    uint32_t winner = rf_search_winner(search);

    rf_json_add_text(results, "name", search->name);
    rf_json_add_text(results, "status", rf_search_statuses[search->status]);
    rf_json_add_text(results, "winner",
                     winner == RF_NO_WINNER ? NULL : definition->candidates[winner].name);
    rf_json_add_text(results, "winner_checkpoint", checkpoint.text[0] ? checkpoint.text : NULL);
    objective = rf_json_add_object(results, "objective");
    rf_json_add_text(objective, "metric", definition->metric);
    rf_json_add_text(objective, "mode", definition->maximise ? "max" : "min");
    rf_json_add_text(results, "unit", definition->counts_steps ? "step" : "epoch");
    add_standings(rf_json_add_array(results, "standings"), search);
    rungs = rf_json_add_array(results, "rungs");
    for (uint32_t rung = 0; rung < definition->algorithm.rung_count; rung++) {
        json_object *entry = rf_json_append_object(rungs), *candidates;

        rf_json_add_count(entry, "target", definition->algorithm.targets[rung]);
        candidates = rf_json_add_array(entry, "candidates");
        for (uint32_t i = 0; i < definition->candidate_count; i++)
            if (rf_attempt_of(search, i, rung)->status != RF_ATTEMPT_ABSENT)
                add_attempt(candidates, search, rf_attempt_of(search, i, rung));
    }
    add_columns(results, "parameters", &definition->ranges);
    add_columns(results, "metrics", NULL);
    return results;
}

/* Ends a line with the parameters and the metrics of `entry`, or without one with their headings.
 */
static void write_columns(FILE *csv, json_object *results, json_object *entry)
{
    static const char *const groups[] = {"parameters", "metrics", NULL};

    for (const char *const *group = groups; *group; group++) {
        for (size_t i = 0; i < rf_json_count(results, *group) && i < MOST_COLUMNS; i++) {
            const char *name = rf_json_text(rf_json_item(results, *group, i), "name");
            json_object *value =
                json_object_object_get(json_object_object_get(entry, *group), name);

            fputc(',', csv);
            if (!entry)
                rf_print_csv_text(csv, rf_message_of("%s.%s", *group, name).text);
            else if (json_object_is_type(value, json_type_string))
                rf_print_csv_text(csv, json_object_get_string(value));
            else if (value)
                fputs(json_object_get_string(value), csv);
        }
    }
    fputc('\n', csv);
}

static void write_row(FILE *csv, const struct rf_search *search, const struct rf_attempt *attempt)
{
    char number[32];

    rf_print_csv_text(csv, rf_candidate_of(search, attempt)->name);
    fprintf(csv, ",%u,%u,%s,", attempt->rung + 1,
            search->definition->algorithm.targets[attempt->rung],
            rf_attempt_status(search, attempt));
    if (world_size_of(attempt))
        fprintf(csv, "%u,%u,", attempt->world_size, accumulation_of(search, attempt));
    else
        fputs(",,", csv);
    if (attempt->status == RF_ATTEMPT_DONE)
        fprintf(csv, "%s,%.3f,", rf_number_text(attempt->metric, number), attempt->seconds);
    else
        fputs(",,", csv);
    if (attempt->reason)
        rf_print_csv_text(csv, attempt->reason);
    fputc(',', csv);
    rf_print_csv_text(csv, rf_candidate_of(search, attempt)->label);
}

bool rf_results_save(const struct rf_search *search, struct rf_message *error)
{
    json_object *results = rf_results_json(search);
    char *text = NULL;
    size_t size = 0, written[RF_MAX_RUNGS] = {0};
    FILE *csv = open_memstream(&text, &size);
    bool saved;

    if (!csv)
        rf_out_of_memory();
    fputs("name,rung,target,status,world_size,accumulation_steps,metric,seconds,reason,label", csv);
    write_columns(csv, results, NULL);
    RF_FOR_EACH_ATTEMPT (attempt, search) {
        json_object *rung = rf_json_item(results, "rungs", attempt->rung);

        if (attempt->status == RF_ATTEMPT_ABSENT)
            continue;
        write_row(csv, search, attempt);
        write_columns(csv, results, rf_json_item(rung, "candidates", written[attempt->rung]++));
    }
    fclose(csv);
    saved = rf_file_replace(rf_path_of("%s/results.csv", search->folder).text, text, size, error) &&
            rf_json_save(rf_path_of("%s/results.json", search->folder).text,
                         json_object_get(results), error);
    json_object_put(results);
    free(text);
    return saved;
}
