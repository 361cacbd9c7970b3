#include "lib/search/slurm_executor.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/event_loop.h"
#include "lib/base/files.h"
#include "lib/launch/recording.h"
#include "lib/node/process.h"
#include "lib/search/advance.h"
#include "lib/search/collect.h"
#include "lib/search/folder.h"
#include "lib/search/gpu_health.h"
#include "lib/search/record_links.h"
#include "lib/search/runner.h"
#include "lib/slurm/batch.h"
#include "lib/slurm/srun.h"

#define SCRIPT_FILE "%s/rankfit-job.sh"
/* If the script cannot get as far as rankfit, it leaves the reason in a file beside its log. */
#define ERROR_ENDING ".error"

/* Everything of the user's reaches it as an argument, and so stays text. */
static const char script[] =
    "#!/bin/bash\n"
    "# Written by rankfit search. usage: rankfit-job.sh LOG MODULE COMMAND...\n"
    "exec >>\"$1\" 2>&1\n"
    "error_file=$1" ERROR_ENDING "\n"
    "read -ra modules <<<\"$2\"\n"
    "command=(\"${@:3}\")\n"
    "set -- # or the module system's scripts would take them for theirs\n"
    "quit() { echo \"rankfit: error: $1\"; printf %s \"$1\" >\"$error_file\"; exit 1; }\n"
    "if [[ $modules ]]; then\n"
    "    for init in \"${MODULESHOME-}/init/bash\" /etc/profile.d/*{lmod,modules}.sh; do\n"
    "        type module &>/dev/null || { [[ -f $init ]] && source \"$init\"; }\n"
    "    done\n"
    "    type module &>/dev/null ||\n"
    "        quit \"$HOSTNAME has no module command; export MODULESHOME, or drop "
    "apptainer_module\"\n"
    "    module load \"${modules[@]}\" ||\n"
    "        quit \"cannot load the module ${modules[*]}; see 'module avail' for "
    "apptainer_module\"\n"
    "fi\n"
    "exec \"${command[@]}\"\n";

/* Returns 0 outside a job. */
static uint32_t own_job(void)
{
    return rf_count_in_environment("SLURM_JOB_ID");
}

/* Adds the script with its arguments to `words`. Without a world size, the job is the guard. */
static struct rf_batch_job job_of(const struct rf_search *search, uint32_t world_size,
                                  const char *log, struct rf_strings *words)
{
    char *const *keys = search->definition->slurm;
    char program[PATH_MAX];

    RF_STRINGS_ADD(words, rf_path_of(SCRIPT_FILE, search->folder).text, log,
                   world_size && keys[RF_KEY_MODULE] ? keys[RF_KEY_MODULE] : "",
                   rf_process_program(program) ? program : "rankfit", "search-job", search->folder);
    return (struct rf_batch_job){
        .script = words,
        .directory = search->directory,
        .partition = keys[RF_KEY_PARTITION],
        .account = keys[RF_KEY_ACCOUNT],
        .qos = keys[RF_KEY_QOS],
        .time = world_size ? keys[RF_KEY_TIME] : "5",
        .memory = world_size ? keys[RF_KEY_MEMORY] : "256M",
        .world_size = world_size,
        .workers = search->workers,
    };
}

/* By this comment, a job is found even if its id never reached the state. */
static struct rf_message comment_of(const struct rf_search *search,
                                    const struct rf_attempt *attempt)
{
    return rf_message_of("rankfit-%s-%u-%u-%u", search->id, attempt->candidate, attempt->rung,
                         attempt->tries);
}

static struct rf_strings running_jobs(const struct rf_search *search)
{
    struct rf_strings ids = {0};

    RF_FOR_EACH_ATTEMPT (attempt, search)
        if (attempt->status == RF_ATTEMPT_RUNNING && attempt->job_id)
            rf_strings_add(&ids, rf_format("%u", attempt->job_id));
    return ids;
}

static void count_room(struct rf_search *search)
{
    struct rf_capacity *capacity = &search->capacity;

    capacity->max_concurrent = search->definition->max_concurrent;
    for (struct rf_size *size = capacity->sizes; size < capacity->sizes + capacity->size_count;
         size++)
        size->room = size->room_now = capacity->gpus / size->world_size;
}

static bool open_queue(struct rf_search *search, struct rf_message *error)
{
    const struct rf_definition *definition = search->definition;
    struct rf_capacity *capacity = &search->capacity;
    bool refused = false;

    if (!definition->gpus)
        return RF_FAIL(error,
                       "the slurm executor needs resources.gpus, the most GPUs to hold at once");
    if (!rf_file_replace(rf_path_of(SCRIPT_FILE, search->folder).text, script, strlen(script),
                         error))
        return false;
    *capacity = (struct rf_capacity){.gpus = definition->gpus};
    for (uint32_t i = 0; i < definition->size_count && definition->sizes[i] <= capacity->gpus;
         i++) {
        struct rf_strings words = {0};
        struct rf_batch_job job = job_of(search, definition->sizes[i], "", &words);
        struct rf_message refusal;

        if (rf_batch_test(&job, &refusal))
            capacity->sizes[capacity->size_count++].world_size = definition->sizes[i];
        else if (capacity->size_count)
            rf_search_log(search, "worlds of %u are left out. %s", definition->sizes[i],
                          refusal.text);
        else if (!refused)
            refused = !RF_FAIL(error, "no job can be submitted. %s", refusal.text);
        rf_strings_clear(&words);
    }
    count_room(search);
    return capacity->size_count || !refused;
}

/* A job cannot name its GPUs, so it keeps off their nodes, unless it then could not run at all. */
static uint32_t submit(const struct rf_search *search, const struct rf_attempt *attempt,
                       struct rf_batch_job job, struct rf_message *error)
{
    char *gpus = rf_health_list(search, attempt->crashes ? RF_GPU_SUSPECT : RF_GPU_SET_ASIDE);
    char *nodes = NULL;
    struct rf_message unused;
    uint32_t id;

    for (struct rf_span rest = rf_span_of(gpus), gpu, node; rf_span_next(&rest, ",", &gpu);)
        if (rf_span_next(&gpu, ":", &node) && gpu.at)
            nodes = rf_join(nodes, ",", rf_message_of("%.*s", (int)node.length, node.at).text);
    job.excluded = nodes;
    if (nodes && !rf_batch_test(&job, &unused))
        job.excluded = NULL;
    id = rf_batch_submit(&job, error);
    free(nodes);
    free(gpus);
    return id;
}

static bool start(struct rf_search *search, struct rf_attempt *attempt, struct rf_message *error)
{
    struct rf_strings words = {0};
    struct rf_batch_job job =
        job_of(search, attempt->world_size, rf_log_path(search, attempt).text, &words);
    struct rf_path name = rf_path_of(
        "%s.rung%u", rf_path_part(rf_candidate_of(search, attempt)->name).text, attempt->rung + 1);
    struct rf_message comment = comment_of(search, attempt);

    job.name = name.text;
    job.comment = comment.text;
    rf_strings_add(&words, rf_format("%u", attempt->candidate));
    rf_strings_add(&words, rf_format("%u", attempt->rung));
    rf_strings_add(&words, rf_format("%u", attempt->tries));
    attempt->job_id = rf_folder_make(rf_try_path(search, attempt, "").text, error)
                          ? submit(search, attempt, job, error)
                          : 0;
    rf_strings_clear(&words);
    return attempt->job_id != 0;
}

/* Explains a try that left no outcome, or only that it was stopped. A candidate's own failure would
 * have left one, so a job that just failed has lost rankfit's process. */
static void explain_end(const struct rf_search *search, const struct rf_attempt *attempt,
                        enum rf_batch_state state, struct rf_outcome *outcome)
{
    struct rf_path log = rf_log_path(search, attempt),
                   file = rf_path_of("%s" ERROR_ENDING, log.text);
    char *printed = rf_file_tail(log.text, 1024), *script_error = rf_file_tail(file.text, 1024);
    struct rf_world_result result = {.failed = true,
                                     .out_of_memory = state == RF_BATCH_OUT_OF_MEMORY ||
                                                      rf_log_shows_memory_kill(printed),
                                     .start_error = {"its ranks failed"}};

    unlink(file.text);
    if (search->status == RF_SEARCH_INTERRUPTED)
        outcome->ending = RF_ENDED_STOPPED;
    else if (state == RF_BATCH_TIMEOUT)
        rf_outcome_set_time_limit(outcome);
    else if (state == RF_BATCH_FAILED && !result.out_of_memory)
        rf_outcome_set(outcome, RF_ENDED_LOST, "%s",
                       script_error[0] ? script_error : RF_KILLED_REASON);
    else if (state == RF_BATCH_FAILED || state == RF_BATCH_OUT_OF_MEMORY)
        rf_outcome_explain(&result, printed, outcome);
    else if (state == RF_BATCH_COMPLETED && !outcome->was_signalled)
        rf_outcome_set(outcome, RF_ENDED_BLOCKED, RF_UNWRITTEN_REASON);
    else if (state != RF_BATCH_UNKNOWN)
        rf_outcome_set(outcome, RF_ENDED_LOST, "job %u ended as %s", attempt->job_id,
                       rf_batch_state_name(state));
    else
        rf_outcome_set(outcome, RF_ENDED_LOST, "Slurm does not know its job");
    free(script_error);
    free(printed);
}

/* Takes the job back, and leaves worlds of its size and above out of the search. */
static void give_up_size(struct rf_search *search, struct rf_attempt *attempt, const char *reason)
{
    struct rf_capacity *capacity = &search->capacity;
    struct rf_strings ids = {0};

    rf_strings_add(&ids, rf_format("%u", attempt->job_id));
    rf_batch_stop(&ids, SIGUSR1);
    rf_strings_clear(&ids);
    if (attempt->world_size == capacity->sizes[0].world_size)
        rf_search_interrupt(search, rf_message_of("even its smallest job is above a limit of "
                                                  "Slurm's (%s); choose another executor.qos or "
                                                  ".partition, or ask for less",
                                                  reason)
                                        .text);
    else
        rf_search_log(search, "worlds of %u and more are left out. Slurm says: %s",
                      attempt->world_size, reason);
    while (capacity->size_count > 1 &&
           capacity->sizes[capacity->size_count - 1].world_size >= attempt->world_size)
        capacity->size_count--;
    rf_search_collect(search, attempt, &(struct rf_outcome){.ending = RF_ENDED_STOPPED});
}

/* Without DenyOnLimit, Slurm accepts a job that is above a limit, and only its reason tells. */
static bool note_waiting(struct rf_search *search, struct rf_attempt *attempt, const char *queue)
{
    struct rf_message reason = rf_queue_reason(queue, attempt->job_id);

    if (rf_queue_reason_is_size(queue, reason.text)) {
        give_up_size(search, attempt, reason.text);
        return true;
    }
    if (strcmp(attempt->reason ? attempt->reason : "", reason.text) == 0)
        return false;
    free(attempt->reason);
    attempt->reason = reason.text[0] ? rf_format("%s", reason.text) : NULL;
    if (attempt->reason)
        rf_search_log(search, "%s: job %u waits. Slurm says: %s",
                      rf_candidate_of(search, attempt)->label, attempt->job_id, reason.text);
    return true;
}

static bool poll_job(struct rf_search *search, struct rf_attempt *attempt, const char *queue)
{
    enum rf_batch_state state =
        rf_queue_find(queue, &attempt->job_id, comment_of(search, attempt).text);
    struct rf_outcome outcome;
    bool has_outcome = rf_outcome_load(search, attempt, &outcome);

    /* After a signal, only the job's last state tells whether the user has cancelled it. */
    if ((!has_outcome || outcome.was_signalled) && (!queue || state == RF_BATCH_NOT_OVER))
        return queue && note_waiting(search, attempt, queue);
    if (state == RF_BATCH_CANCELLED)
        rf_search_interrupt(search, "a job of it was cancelled");
    if (!has_outcome || outcome.ending == RF_ENDED_STOPPED)
        explain_end(search, attempt, state, &outcome);
    rf_search_collect(search, attempt, &outcome);
    return true;
}

static bool poll_jobs(struct rf_search *search)
{
    bool changed = own_job() && own_job() == search->guard_job; /* The guard is then used up. */
    char *queue = rf_queue_read();

    RF_FOR_EACH_ATTEMPT (attempt, search)
        if (attempt->status == RF_ATTEMPT_RUNNING)
            changed |= poll_job(search, attempt, queue);
    free(queue);
    count_room(search);
    return changed;
}

static void stop(struct rf_search *search, bool kills)
{
    struct rf_strings ids = running_jobs(search);

    rf_batch_stop(&ids, kills ? SIGQUIT : SIGUSR1);
    rf_strings_clear(&ids);
}

/* Says whether all jobs are larger than any that has run, and so may never start. */
static bool may_all_be_too_large(const struct rf_search *search)
{
    uint32_t largest_run = search->capacity.sizes[0].world_size, smallest_queued = UINT32_MAX;

    RF_FOR_EACH_ATTEMPT (attempt, search) {
        if (attempt->status == RF_ATTEMPT_DONE)
            largest_run = rf_max(largest_run, attempt->world_size);
        else if (attempt->status == RF_ATTEMPT_RUNNING)
            smallest_queued = rf_min(smallest_queued, attempt->world_size);
    }
    return smallest_queued > largest_run;
}

static void replace_guard(struct rf_search *search)
{
    bool needed = !search->is_check && rf_search_count(search, RF_ATTEMPT_RUNNING);
    struct rf_strings old = {0}, words = {0}, running = running_jobs(search);
    struct rf_batch_job guard = job_of(search, 0, rf_search_log_path(search->folder).text, &words);
    struct rf_message error;

    guard.name = "rankfit-guard";
    if (may_all_be_too_large(search))
        guard.begin = "now+10minutes";
    else
        guard.after = &running;
    if (search->guard_job && search->guard_job != own_job())
        rf_strings_add(&old, rf_format("%u", search->guard_job));
    search->guard_job = needed ? rf_batch_submit(&guard, &error) : 0;
    if (needed && !search->guard_job)
        rf_search_log(search,
                      "there is no guard job, so if the last job dies, run the search again. %s",
                      error.text);
    rf_batch_stop(&old, 0);
    rf_strings_clear(&old);
    rf_strings_clear(&words);
    rf_strings_clear(&running);
}

const struct rf_executor rf_slurm_executor = {
    .name = "slurm",
    .makes_steps = true,
    .is_detached = true,
    .open = open_queue,
    .start = start,
    .poll = poll_jobs,
    .stop = stop,
    .settle = replace_guard,
};

/* Returns NULL unless the search is waiting for that try. */
static const struct rf_attempt *find_try(const struct rf_search *search, char **numbers)
{
    const struct rf_definition *definition = search->definition;
    const struct rf_attempt *attempt;
    uint32_t candidate, rung, number;

    if (!rf_span_to_count(rf_span_of(numbers[0]), definition->candidate_count - 1, &candidate) ||
        !rf_span_to_count(rf_span_of(numbers[1]), definition->algorithm.rung_count - 1, &rung) ||
        !rf_span_to_count(rf_span_of(numbers[2]), UINT32_MAX, &number))
        return NULL;
    attempt = rf_attempt_of(search, candidate, rung);
    return attempt->status == RF_ATTEMPT_RUNNING && attempt->tries == number ? attempt : NULL;
}

static void run_in_job(const struct rf_search *search, const struct rf_attempt *attempt,
                       struct rf_allocation *job, struct rf_outcome *outcome)
{
    sigset_t signals = rf_stop_signals();
    struct rf_try_resources resources = {.allocation = job};
    struct rf_message unused; /* Without an outcome, the job's state has to tell. */

    outcome->ending = RF_ENDED_LOST;
    if (rf_allocation_read(own_job(), job, &outcome->reason)) {
        outcome->ending = RF_ENDED_BLOCKED;
        rf_search_open_records(search, job);
        if (rf_set_up_nodes(search, &resources, &outcome->reason)) {
            sigprocmask(SIG_BLOCK, &signals, NULL); /* Until now there was nothing to save. */
            resources.time_left = rf_job_status_of(job->job_id, NULL).time_left;
            rf_run_try(search, attempt, &resources, outcome);
            return;
        }
        rf_outcome_blame_job(job, outcome);
    }
    rf_outcome_save(search, attempt, outcome, &unused);
}

bool rf_search_job_run(struct rf_search **search, char **numbers, struct rf_outcome *outcome,
                       struct rf_message *error)
{
    const struct rf_attempt *attempt = numbers ? find_try(*search, numbers) : NULL;
    struct rf_allocation job = {0};

    *outcome = (struct rf_outcome){.ending = RF_ENDED_DONE};
    rf_signals_restore_defaults();
    if (attempt)
        run_in_job(*search, attempt, &job, outcome);
    rf_allocation_clear(&job);
    rf_recording_close();
    /* A job that is being ended has no time to advance the search, and cannot tell why it is. */
    return outcome->was_signalled || (*search)->is_check ||
           rf_search_advance_shared(search, NULL, error);
}
