#include "lib/search/outcome.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/files.h"
#include "lib/base/json_values.h"
#include "lib/launch/relay.h"
#include "lib/search/folder.h"

enum {
    LARGEST_RESULT = 16 << 20
};

static const char *const endings[] = {"done", "paused", "failed", "lost", "stopped", "blocked"};

static bool has_checkpoint(const struct rf_search *search, const struct rf_attempt *attempt,
                           struct rf_message *reason)
{
    char *path = rf_try_path(search, attempt, attempt->tries, RF_CHECKPOINT);
    bool saved = !search->definition->algorithm.resumes || rf_tree_stat(path).bytes > 0;

    free(path);
    return saved || RF_FAIL(reason, "its checkpoint is empty; save into RANKFIT_CHECKPOINT_DIR, or "
                                    "set algorithm.resume: false");
}

static bool keeps_batch(const struct rf_definition *definition, json_object *result,
                        struct rf_message *reason)
{
    json_object *used = json_object_object_get(result, "global_batch_size");

    return !used || !definition->global_batch ||
           json_object_get_double(used) == definition->global_batch ||
           RF_FAIL(
               reason,
               "it trained with global batch %.20s, not the plan's %u; use RANKFIT_GLOBAL_BATCH",
               json_object_get_string(used), definition->global_batch);
}

static bool read_metric(const char *metric, json_object *result, struct rf_outcome *outcome)
{
    const char *text = rf_json_text(result, metric);
    json_object *value = NULL;
    char buffer[200], *end = NULL;
    struct rf_text keys = rf_text_in(buffer, sizeof(buffer));

    if (!json_object_object_get_ex(result, metric, &value)) {
        for (struct lh_entry *entry = lh_table_head(json_object_get_object(result)); entry;
             entry = lh_entry_next(entry))
            rf_text_add(&keys, "%s%s", keys.length ? ", " : "", (const char *)lh_entry_k(entry));
        return RF_FAIL(&outcome->reason, "its result has no '%.100s', only {%s}", metric, buffer);
    }
    outcome->metric = text ? strtod(text, &end) : rf_json_number(result, metric);
    return (isfinite(outcome->metric) && (!text || (end != text && !*end))) ||
           RF_FAIL(&outcome->reason, "its %.100s is %.60s, not a finite number", metric,
                   json_object_to_json_string(value));
}

void rf_outcome_judge(const struct rf_search *search, const struct rf_attempt *attempt,
                      struct rf_outcome *outcome)
{
    char *path = rf_try_path(search, attempt, attempt->tries, RF_RESULT);
    json_object *result = rf_json_load(path, LARGEST_RESULT, &outcome->reason);
    json_object *paused = json_object_object_get(result, "paused");
    bool is_paused =
        json_object_is_type(paused, json_type_boolean) && json_object_get_boolean(paused);

    outcome->ending = RF_ENDED_FAILED;
    if (access(path, F_OK) != 0)
        rf_message_set(&outcome->reason, "it wrote no result; rank 0 must write a JSON object to "
                                         "the file RANKFIT_RESULT");
    else if (result && keeps_batch(search->definition, result, &outcome->reason) &&
             (is_paused || read_metric(search->definition->metric, result, outcome)) &&
             has_checkpoint(search, attempt, &outcome->reason))
        outcome->ending = is_paused ? RF_ENDED_PAUSED : RF_ENDED_DONE;
    json_object_put(result);
    free(path);
}

static bool tells_of_memory(const char *printed)
{
    /* Not the bare phrase, which a program that probes its batch size prints and survives. */
    static const char *const signs[] = {
        "CUDA out of memory", "error: out of memory", "Out Of Memory",   "oom-kill",
        "oom_kill",           "MemoryError",          "allocate memory", "std::bad_alloc",
        "RESOURCE_EXHAUSTED"};

    for (size_t i = 0; i < RF_COUNT_OF(signs); i++)
        if (strstr(printed, signs[i]))
            return true;
    return false;
}

void rf_outcome_explain(const char *printed, bool kernel_ran_out, struct rf_outcome *outcome)
{
    static const char *const marks[] = {"rankfit: world 0 failed: ", "rankfit: error: "};
    struct rf_message cause = {"its ranks failed"};

    /* The later mark, as it is the more exact. */
    for (size_t i = 0; i < RF_COUNT_OF(marks); i++) {
        const char *at = strstr(printed, marks[i]);

        at = at ? at + strlen(marks[i]) : NULL;
        if (at)
            rf_message_set(&cause, "%.*s", (int)strcspn(at, "\n"), at);
    }
    outcome->ending = RF_ENDED_FAILED;
    outcome->reason = cause;
    if (tells_of_memory(printed) ||
        (kernel_ran_out && (strstr(cause.text, "Killed") || strstr(cause.text, "status 137"))))
        rf_message_set(&outcome->reason,
                       "it ran out of memory (%.300s); use a smaller micro-batch, fewer workers or "
                       "more memory",
                       cause.text);
    else if (strstr(cause.text, "Terminated") || strstr(cause.text, "status 143"))
        outcome->ending = RF_ENDED_LOST; /* a SIGTERM that was not ours */
    if (strstr(cause.text, RF_NODE_FAILURE))
        *outcome = (struct rf_outcome){.ending = RF_ENDED_LOST, .reason = cause};
}

bool rf_outcome_save(const struct rf_search *search, const struct rf_attempt *attempt,
                     const struct rf_outcome *outcome, struct rf_message *error)
{
    char *path = rf_try_path(search, attempt, attempt->tries, RF_OUTCOME);
    json_object *object = json_object_new_object();
    bool saved;

    rf_json_add_text(object, "ending", endings[outcome->ending]);
    rf_json_add_count(object, "was_signalled", outcome->was_signalled);
    rf_json_add_number(object, "seconds", outcome->seconds);
    rf_json_add_number(object, "metric", outcome->ending == RF_ENDED_DONE ? outcome->metric : NAN);
    rf_json_add_text(object, "reason", outcome->reason.text);
    saved = rf_json_save(path, object, error);
    free(path);
    return saved;
}

bool rf_ranks_have_succeeded(const struct rf_search *search, const struct rf_attempt *attempt)
{
    char *folder = rf_try_path(search, attempt, attempt->tries, RF_SUCCESSES);
    bool all = attempt->world_size > 0;

    for (uint32_t rank = 0; all && rank < attempt->world_size; rank++) {
        char *path = rf_format("%s/%u", folder, rank);

        all = access(path, F_OK) == 0;
        free(path);
    }
    free(folder);
    return all;
}

/* When a batch script dies of its job's SIGTERM, Slurm kills what it has started, the runner too.
 * The ranks are another step, and still have their time to save. */
static bool paused_unseen(const struct rf_search *search, const struct rf_attempt *attempt,
                          struct rf_outcome *outcome)
{
    struct rf_outcome found = {.was_signalled = true};

    if (!rf_ranks_have_succeeded(search, attempt))
        return false;
    rf_outcome_judge(search, attempt, &found);
    if (found.ending == RF_ENDED_PAUSED)
        *outcome = found;
    return found.ending == RF_ENDED_PAUSED;
}

bool rf_outcome_load(const struct rf_search *search, const struct rf_attempt *attempt,
                     struct rf_outcome *outcome)
{
    char *path = rf_try_path(search, attempt, attempt->tries, RF_OUTCOME);
    json_object *object = rf_json_load(path, LARGEST_RESULT, &outcome->reason);
    const char *reason = rf_json_text(object, "reason");
    size_t ending = 0;

    while (ending < RF_COUNT_OF(endings) &&
           !rf_span_is(rf_span_of(rf_json_text(object, "ending")), endings[ending]))
        ending++;
    *outcome = (struct rf_outcome){ending,
                                   rf_json_number(object, "was_signalled") > 0,
                                   fmax(rf_json_number(object, "seconds"), 0),
                                   rf_json_number(object, "metric"),
                                   {""}};
    rf_message_set(&outcome->reason, "%s", reason ? reason : "");
    json_object_put(object);
    free(path);
    if (ending == RF_COUNT_OF(endings))
        return paused_unseen(search, attempt, outcome);
    return ending != RF_ENDED_DONE || isfinite(outcome->metric);
}
