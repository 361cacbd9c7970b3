#include "lib/search/outcome.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/arithmetic.h"
#include "lib/base/child.h"
#include "lib/base/files.h"
#include "lib/base/json_values.h"
#include "lib/search/folder.h"
#include "lib/slurm/srun.h"

static const char *const endings[] = {"done", "paused", "failed", "lost", "stopped", "blocked"};

void rf_outcome_set(struct rf_outcome *outcome, enum rf_ending ending, const char *reason, ...)
{
    va_list arguments;

    outcome->ending = ending;
    va_start(arguments, reason);
    rf_message_set_list(&outcome->reason, reason, arguments);
    va_end(arguments);
}

void rf_outcome_set_time_limit(struct rf_outcome *outcome)
{
    outcome->fault = RF_FAULT_NOT_OWN;
    rf_outcome_set(outcome, RF_ENDED_FAILED,
                   "it reached the job's time limit without saving; raise executor.time, or have "
                   "it pause on SIGTERM");
}

static bool has_checkpoint(const struct rf_search *search, const struct rf_attempt *attempt,
                           struct rf_message *reason)
{
    return !search->definition->algorithm.resumes ||
           rf_tree_stat(rf_try_path(search, attempt, RF_CHECKPOINT).text).bytes > 0 ||
           RF_FAIL(reason, "its checkpoint is empty; save into RANKFIT_CHECKPOINT_DIR, or "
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
    struct rf_text keys = RF_TEXT(200);
    char *end = NULL;

    if (!json_object_object_get_ex(result, metric, &value)) {
        json_object_iter entry;

        json_object_object_foreachC(result, entry)
        {
            rf_text_add(&keys, "%s%s", keys.length ? ", " : "", entry.key);
        }
        outcome->fault = RF_FAULT_NO_METRIC;
        return RF_FAIL(&outcome->reason, "its result has no '%.100s', only {%s}", metric,
                       keys.data);
    }
    outcome->metric = text ? strtod(text, &end) : rf_json_number(result, metric);
    if (isfinite(outcome->metric) && (!text || (end != text && !*end)))
        return true;
    outcome->fault = RF_FAULT_DIVERGED;
    return RF_FAIL(&outcome->reason, "its %.100s is %.60s, not a finite number", metric,
                   json_object_to_json_string(value));
}

void rf_outcome_judge(const struct rf_search *search, const struct rf_attempt *attempt,
                      struct rf_outcome *outcome)
{
    struct rf_path path = rf_try_path(search, attempt, RF_RESULT);
    json_object *result = rf_json_load(path.text, RF_LARGEST_RESULT, &outcome->reason);
    json_object *paused = json_object_object_get(result, "paused");
    bool is_paused =
        json_object_is_type(paused, json_type_boolean) && json_object_get_boolean(paused);

    outcome->ending = RF_ENDED_FAILED;
    outcome->fault = RF_FAULT_CRASH;
    if (search->definition->pattern || access(path.text, F_OK) != 0) /* See watch.h. */
        rf_message_set(&outcome->reason,
                       "it wrote no result; rank 0 must write a JSON object to "
                       "the file RANKFIT_RESULT, unless objective.pattern reads what it prints");
    else if (result && keeps_batch(search->definition, result, &outcome->reason) &&
             (is_paused || read_metric(search->definition->metric, result, outcome)) &&
             has_checkpoint(search, attempt, &outcome->reason))
        outcome->ending = is_paused ? RF_ENDED_PAUSED : RF_ENDED_DONE;
    json_object_put(result);
}

static bool has_any(const char *printed, const char *phrases)
{
    for (struct rf_span rest = rf_span_of(phrases), phrase; rf_span_next(&rest, "|", &phrase);)
        if (memmem(printed, strlen(printed), phrase.at, phrase.length))
            return true;
    return false;
}

/* A program does not send itself these. Slurm, a user or the kernel does. */
static bool comes_from_outside(int signal_number)
{
    return signal_number == SIGTERM || signal_number == SIGKILL || signal_number == SIGUSR1 ||
           signal_number == SIGUSR2 || signal_number == SIGINT || signal_number == SIGHUP;
}

void rf_outcome_explain(const struct rf_world_result *result, const char *printed,
                        struct rf_outcome *outcome)
{
    struct rf_message cause =
        result->start_error.text[0] ? result->start_error : rf_world_result_describe(result);
    /* A bare "out of memory" is none, as a program that probes its batch size survives that. */
    bool filled_gpu = has_any(printed, "CUDA out of memory|error: out of memory|OutOfMemoryError|"
                                       "RESOURCE_EXHAUSTED|_STATUS_ALLOC_FAILED");

    outcome->fault = RF_FAULT_CRASH;
    if (result->forwarder_killed) {
        rf_outcome_set(outcome, RF_ENDED_LOST, RF_KILLED_REASON);
    } else if (result->lacks_starter) {
        rf_outcome_set(outcome, RF_ENDED_BLOCKED, "%s", cause.text);
    } else if (result->lost_nodes[0] || result->is_machine_at_fault) {
        rf_outcome_set(outcome, RF_ENDED_LOST, "%s", cause.text);
    } else if (filled_gpu || result->out_of_memory || rf_log_shows_memory_kill(printed) ||
               has_any(printed, "MemoryError|allocate memory|std::bad_alloc")) {
        outcome->fault = filled_gpu ? RF_FAULT_GPU_MEMORY : RF_FAULT_MEMORY;
        rf_outcome_set(outcome, RF_ENDED_FAILED,
                       "it ran out of memory (%.300s); use a smaller micro-batch, fewer workers or "
                       "more memory",
                       cause.text);
    } else if (result->node_lacked_memory) {
        outcome->fault = RF_FAULT_MEMORY;
        rf_outcome_set(outcome, RF_ENDED_FAILED,
                       "%.300s, and the kernel killed some process on its node for memory",
                       cause.text);
    } else if (has_any(printed, "No space left on device|Disk quota exceeded")) {
        rf_outcome_set(outcome, RF_ENDED_LOST, "a disk was full (%.300s)", cause.text);
    } else {
        rf_outcome_set(outcome,
                       comes_from_outside(rf_signal_in_status(result->status)) ? RF_ENDED_LOST
                                                                               : RF_ENDED_FAILED,
                       "%s", cause.text);
    }
}

void rf_outcome_blame_job(const struct rf_allocation *part, struct rf_outcome *outcome)
{
    struct rf_job_status job = rf_job_status_of(part->job_id, part);

    if (job.is_ending) {
        outcome->ending = RF_ENDED_STOPPED;
        outcome->was_signalled = true;
    } else if (job.lost_node) {
        rf_outcome_set(outcome, RF_ENDED_LOST, "node %s failed", job.lost_node);
    }
}

bool rf_outcome_save(const struct rf_search *search, const struct rf_attempt *attempt,
                     const struct rf_outcome *outcome, struct rf_message *error)
{
    json_object *object = json_object_new_object();

    rf_json_add_text(object, "ending", endings[outcome->ending]);
    rf_json_add_count(object, "was_signalled", outcome->was_signalled);
    rf_json_add_number(object, "seconds", outcome->seconds);
    rf_json_add_number(object, "cold_seconds", outcome->cold_seconds);
    rf_json_add_number(object, "metric", outcome->ending == RF_ENDED_DONE ? outcome->metric : NAN);
    rf_json_add_text(object, "reason", outcome->reason.text);
    rf_json_add_text(object, "fault", rf_faults[outcome->fault]);
    rf_json_add_text(object, "gpus", outcome->gpus.text);
    return rf_json_save(rf_try_path(search, attempt, RF_OUTCOME).text, object, error);
}

bool rf_ranks_have_succeeded(const struct rf_search *search, const struct rf_attempt *attempt)
{
    struct rf_path folder = rf_try_path(search, attempt, RF_SUCCESSES);
    bool all = attempt->world_size > 0;

    for (uint32_t rank = 0; all && rank < attempt->world_size; rank++)
        all = access(rf_path_of("%s/%u", folder.text, rank).text, F_OK) == 0;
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
    json_object *object = rf_json_load(rf_try_path(search, attempt, RF_OUTCOME).text,
                                       RF_LARGEST_RESULT, &outcome->reason);
    const char *reason = rf_json_text(object, "reason"), *gpus = rf_json_text(object, "gpus");
    size_t ending = 0, fault = RF_FAULT_NOT_OWN;

    while (fault && !rf_json_text_is(object, "fault", rf_faults[fault]))
        fault--;
    while (ending < RF_COUNT_OF(endings) && !rf_json_text_is(object, "ending", endings[ending]))
        ending++;
    *outcome = (struct rf_outcome){ending,
                                   rf_json_number(object, "was_signalled") > 0,
                                   fmax(rf_json_number(object, "seconds"), 0),
                                   rf_json_number(object, "metric"),
                                   rf_message_of("%s", reason ? reason : ""),
                                   fault,
                                   rf_message_of("%s", gpus ? gpus : ""),
                                   .cold_seconds = fmax(rf_json_number(object, "cold_seconds"), 0)};
    json_object_put(object);
    if (ending == RF_COUNT_OF(endings))
        return paused_unseen(search, attempt, outcome);
    return ending != RF_ENDED_DONE || isfinite(outcome->metric);
}
