#include "lib/search/results.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/cells.h"
#include "lib/base/files.h"
#include "lib/search/folder.h"
#include "lib/search/progress.h"

const char *rf_record_status(const struct rf_search *search, const struct rf_record *record)
{
    switch (record->status) {
    case RF_LEG_WAITING:
        return record->paused_try ? "paused" : "waiting";
    case RF_LEG_RUNNING:
        return "running";
    case RF_LEG_FAILED:
        return "failed";
    default:
        if (record->rung >= search->rung)
            return "finished";
        return record[1].status == RF_LEG_ABSENT ? "eliminated" : "promoted";
    }
}

char *rf_winner_checkpoint(const struct rf_search *search)
{
    uint32_t winner = rf_search_winner(search);
    const struct rf_record *record;
    char *path;

    if (winner == RF_NO_WINNER)
        return NULL;
    record = rf_record_of(search, winner, search->definition->algorithm.rung_count - 1);
    path = rf_try_path(search, record, record->tries, RF_CHECKPOINT);
    if (rf_tree_stat(path).bytes)
        return path;
    free(path);
    return NULL;
}

static uint32_t world_size_of(const struct rf_record *record)
{
    return record->status == RF_LEG_WAITING ? 0 : record->world_size;
}

static uint32_t accumulation_of(const struct rf_search *search, const struct rf_record *record)
{
    return rf_candidate_accumulation(search->definition, rf_candidate_of(search, record),
                                     world_size_of(record));
}

static json_object *record_json(const struct rf_search *search, const struct rf_record *record)
{
    json_object *object = json_object_new_object();
    bool done = record->status == RF_LEG_DONE;

    rf_json_add_text(object, "name", rf_candidate_of(search, record)->name);
    rf_json_add_text(object, "status", rf_record_status(search, record));
    rf_json_add_count_or_null(object, "world_size", world_size_of(record));
    rf_json_add_count_or_null(object, "accumulation_steps", accumulation_of(search, record));
    rf_json_add_number(object, "metric", done ? record->metric : NAN);
    rf_json_add_number(object, "seconds", done ? round(record->seconds * 1000) / 1000 : NAN);
    rf_json_add_text(object, "reason", record->reason);
    return object;
}

json_object *rf_results_json(const struct rf_search *search)
{
    const struct rf_definition *definition = search->definition;
    json_object *results = json_object_new_object(), *rungs = json_object_new_array();
    char *checkpoint = rf_winner_checkpoint(search);
    uint32_t winner = rf_search_winner(search);

    rf_json_add_text(results, "name", search->name);
    rf_json_add_text(results, "status", rf_search_statuses[search->status]);
    rf_json_add_text(results, "winner",
                     winner == RF_NO_WINNER ? NULL : definition->candidates[winner].name);
    rf_json_add_text(results, "winner_checkpoint", checkpoint);
    for (uint32_t rung = 0; rung < definition->algorithm.rung_count; rung++) {
        json_object *entry = json_object_new_object(), *candidates = json_object_new_array();

        for (uint32_t i = 0; i < definition->candidate_count; i++)
            if (rf_record_of(search, i, rung)->status != RF_LEG_ABSENT)
                json_object_array_add(candidates,
                                      record_json(search, rf_record_of(search, i, rung)));
        rf_json_add_count(entry, "target", definition->algorithm.targets[rung]);
        json_object_object_add(entry, "candidates", candidates);
        json_object_array_add(rungs, entry);
    }
    json_object_object_add(results, "rungs", rungs);
    free(checkpoint);
    return results;
}

static void write_row(FILE *csv, const struct rf_search *search, const struct rf_record *record)
{
    char number[32];

    rf_print_csv_text(csv, rf_candidate_of(search, record)->name);
    fprintf(csv, ",%u,%u,%s,", record->rung + 1,
            search->definition->algorithm.targets[record->rung], rf_record_status(search, record));
    if (world_size_of(record))
        fprintf(csv, "%u,%u,", record->world_size, accumulation_of(search, record));
    else
        fputs(",,", csv);
    if (record->status == RF_LEG_DONE)
        fprintf(csv, "%s,%.3f,", rf_number_text(record->metric, number), record->seconds);
    else
        fputs(",,", csv);
    if (record->reason)
        rf_print_csv_text(csv, record->reason);
    fputc('\n', csv);
}

bool rf_results_save(const struct rf_search *search, struct rf_message *error)
{
    char *json_path = rf_format("%s/results.json", search->folder);
    char *csv_path = rf_format("%s/results.csv", search->folder), *text = NULL;
    size_t size = 0;
    FILE *csv = open_memstream(&text, &size);
    bool saved;

    if (!csv)
        rf_out_of_memory();
    fputs("name,rung,target,status,world_size,accumulation_steps,metric,seconds,reason\n", csv);
    for (size_t i = 0; i < rf_record_total(search); i++)
        if (search->records[i].status != RF_LEG_ABSENT)
            write_row(csv, search, &search->records[i]);
    fclose(csv);
    saved = rf_file_replace(csv_path, text, size, error) &&
            rf_json_save(json_path, rf_results_json(search), error);
    free(text);
    free(csv_path);
    free(json_path);
    return saved;
}
