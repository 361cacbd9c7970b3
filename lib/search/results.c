#include "lib/search/results.h"

#include <math.h>
#include <stdio.h>

#include "lib/base/allocate.h"
#include "lib/base/cells.h"
#include "lib/base/files.h"
#include "lib/search/folder.h"
#include "lib/search/halving.h"

const char *rf_attempt_status(const struct rf_search *search, const struct rf_attempt *attempt)
{
    switch (attempt->status) {
    case RF_ATTEMPT_WAITING:
        return attempt->paused_try ? "paused" : "waiting";
    case RF_ATTEMPT_RUNNING:
        return "running";
    case RF_ATTEMPT_FAILED:
        return "failed";
    default:
        if (attempt->rung >= search->rung)
            return attempt->is_displaced ? "eliminated" : "finished";
        return rf_attempt_counts(attempt + 1) ? "promoted" : "eliminated";
    }
}

struct rf_path rf_winner_checkpoint(const struct rf_search *search)
{
    uint32_t winner = rf_search_winner(search), last = search->definition->algorithm.rung_count - 1;
    struct rf_path path = {""};

    if (winner != RF_NO_WINNER)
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

static void write_object(json_object *object, const struct rf_search *search,
                         const struct rf_attempt *attempt)
{
    bool done = attempt->status == RF_ATTEMPT_DONE;

    rf_json_add_text(object, "name", rf_candidate_of(search, attempt)->name);
    rf_json_add_text(object, "status", rf_attempt_status(search, attempt));
    rf_json_add_count_or_null(object, "world_size", world_size_of(attempt));
    rf_json_add_count_or_null(object, "accumulation_steps", accumulation_of(search, attempt));
    rf_json_add_number(object, "metric", done ? attempt->metric : NAN);
    rf_json_add_number(object, "seconds", done ? round(attempt->seconds * 1000) / 1000 : NAN);
    rf_json_add_text(object, "reason", attempt->reason);
}

json_object *rf_results_json(const struct rf_search *search)
{
    const struct rf_definition *definition = search->definition;
    json_object *results = json_object_new_object(), *rungs;
    struct rf_path checkpoint = rf_winner_checkpoint(search);
    uint32_t winner = rf_search_winner(search);

    rf_json_add_text(results, "name", search->name);
    rf_json_add_text(results, "status", rf_search_statuses[search->status]);
    rf_json_add_text(results, "winner",
                     winner == RF_NO_WINNER ? NULL : definition->candidates[winner].name);
    rf_json_add_text(results, "winner_checkpoint", checkpoint.text[0] ? checkpoint.text : NULL);
    rungs = rf_json_add_array(results, "rungs");
    for (uint32_t rung = 0; rung < definition->algorithm.rung_count; rung++) {
        json_object *entry = rf_json_append_object(rungs), *candidates;

        rf_json_add_count(entry, "target", definition->algorithm.targets[rung]);
        candidates = rf_json_add_array(entry, "candidates");
        for (uint32_t i = 0; i < definition->candidate_count; i++)
            if (rf_attempt_of(search, i, rung)->status != RF_ATTEMPT_ABSENT)
                write_object(rf_json_append_object(candidates), search,
                             rf_attempt_of(search, i, rung));
    }
    return results;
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
    fputc('\n', csv);
}

bool rf_results_save(const struct rf_search *search, struct rf_message *error)
{
    char *text = NULL;
    size_t size = 0;
    FILE *csv = open_memstream(&text, &size);
    bool saved;

    if (!csv)
        rf_out_of_memory();
    fputs("name,rung,target,status,world_size,accumulation_steps,metric,seconds,reason\n", csv);
    RF_FOR_EACH_ATTEMPT (attempt, search)
        if (attempt->status != RF_ATTEMPT_ABSENT)
            write_row(csv, search, attempt);
    fclose(csv);
    saved = rf_file_replace(rf_path_of("%s/results.csv", search->folder).text, text, size, error) &&
            rf_json_save(rf_path_of("%s/results.json", search->folder).text,
                         rf_results_json(search), error);
    free(text);
    return saved;
}
