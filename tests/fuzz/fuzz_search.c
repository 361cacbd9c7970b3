/* A search's files, in parts: the search file, state.json, a candidate's result, the try's outcome,
 * and squeue's list. What loads is then shown, moved on and stored, as the controller does. */
#include <stdio.h>

#include "lib/base/files.h"
#include "lib/search/folder.h"
#include "lib/search/halving.h"
#include "lib/search/results.h"
#include "lib/search/search_preview.h"
#include "lib/search/table.h"
#include "lib/slurm/batch.h"
#include "tests/fuzz/input.h"

int __wrap_fsync(int file);

/* Larger searches are legal, and take the same paths more slowly. */
enum {
    MOST_CANDIDATES = 64,
    MOST_GPUS = 64
};

int __wrap_fsync(int file)
{
    (void)file;
    return 0;
}

static void write_try_file(const struct rf_search *search, const struct rf_attempt *attempt,
                           const char *entry, struct rf_span part)
{
    struct rf_message error;

    REQUIRE(
        rf_folder_make(rf_try_path(search, attempt, "").text, &error) &&
        rf_file_replace(rf_try_path(search, attempt, entry).text, part.at, part.length, &error));
}

static void end_try(struct rf_search *search, struct rf_attempt *attempt, struct rf_span *input)
{
    struct rf_outcome outcome = {0};

    write_try_file(search, attempt, RF_RESULT, input_part(input));
    write_try_file(search, attempt, RF_OUTCOME, input_part(input));
    rf_queue_find(input_text(input_part(input)), &attempt->job_id, "rankfit-0-0-0-1");
    rf_outcome_judge(search, attempt, &outcome);
    if (outcome.ending == RF_ENDED_FAILED)
        require_message(&outcome.reason);
    if (rf_outcome_load(search, attempt, &outcome))
        rf_search_collect(search, attempt, &outcome);
}

RF_PRINTF(1) static void ignore(const char *format, ...)
{
    (void)format;
}

static void go_on(struct rf_search *search, struct rf_span *input)
{
    struct rf_message error;
    struct rf_search *again;

    search->notify = ignore;
    rf_table_print(search, stdout);
    json_object_put(rf_results_json(search));
    for (size_t i = 0; input->length && i < rf_attempt_total(search); i++)
        if (search->attempts[i].status == RF_ATTEMPT_RUNNING)
            end_try(search, &search->attempts[i], input);
    rf_search_promote(search);
    rf_table_print(search, stdout);
    REQUIRE(rf_results_save(search, &error) && rf_search_save(search, &error));
    again = rf_search_load(search->folder, &error);
    REQUIRE(again);
    for (size_t i = 0; i < rf_attempt_total(search); i++)
        REQUIRE(again->attempts[i].status == search->attempts[i].status);
    rf_search_destroy(again);
}

static void load_state(struct rf_span *input)
{
    struct rf_message error = {""};
    struct rf_search *search;

    scratch_file("state.json", input_part(input));
    search = rf_search_load(scratch_folder(), &error);
    if (search)
        go_on(search, input);
    else
        require_message(&error);
    rf_search_destroy(search);
    REQUIRE(rf_tree_remove(scratch_folder()) && rf_folder_make(scratch_folder(), &error));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rf_span input = input_start(data, size);
    struct rf_message error = {""};
    struct rf_definition *definition =
        rf_definition_read(scratch_file("state.yaml", input_part(&input)), &error);
    struct rf_search_size job;

    if (!definition) {
        require_message(&error);
    } else if (definition->candidate_count <= MOST_CANDIDATES) {
        if (definition->gpus <= MOST_GPUS && !rf_search_numbers(definition, &job, &error))
            require_message(&error);
        if (input.length)
            load_state(&input);
    }
    rf_definition_destroy(definition);
    input_end();
    return 0;
}
