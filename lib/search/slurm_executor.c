/* A job for each try. A job that ends takes the search's next turn itself, so nothing has to stay
 * alive on the login node. For a job that cannot, a small guard job waits for any of them to end.
 */
#include <stdlib.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/files.h"
#include "lib/search/executor.h"
#include "lib/search/folder.h"
#include "lib/search/halving.h"
#include "lib/search/job_facts.h"
#include "lib/search/slurm_jobs.h"

/* So that the guard does not cancel itself. */
static uint32_t own_job;

static void leave_job(void)
{
    rf_span_to_count(rf_span_of(getenv("SLURM_JOB_ID")), UINT32_MAX, &own_job);
    rf_jobs_clean_environment();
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

    leave_job();
    if (!definition->gpus)
        return RF_FAIL(error,
                       "the slurm executor needs resources.gpus, the most GPUs to hold at once");
    if (!rf_jobs_write_script(search, error))
        return false;
    *capacity = (struct rf_capacity){.gpus = definition->gpus};
    for (uint32_t i = 0; i < definition->size_count && definition->sizes[i] <= capacity->gpus;
         i++) {
        struct rf_message refusal;

        if (rf_jobs_test(search, definition->sizes[i], &refusal))
            capacity->sizes[capacity->size_count++].world_size = definition->sizes[i];
        else if (capacity->size_count)
            rf_search_log(search, "worlds of %u are left out. %s", definition->sizes[i],
                          refusal.text);
        else if (!refused)
            refused = !RF_FAIL(error, "no job can be submitted. %s", refusal.text);
    }
    count_room(search);
    return capacity->size_count || !refused;
}

static bool reserve(struct rf_search *search, const struct rf_attempt *attempt)
{
    (void)search, (void)attempt;
    return true;
}

static bool start(struct rf_search *search, struct rf_attempt *attempt, struct rf_message *error)
{
    char *folder = rf_try_path(search, attempt, attempt->tries, "");

    attempt->job_id =
        rf_folder_make(folder, error) ? rf_jobs_submit_try(search, attempt, error) : 0;
    free(folder);
    return attempt->job_id != 0;
}

static bool is_over(struct rf_span state)
{
    static const char *const ends[] = {"",         "COMPLETED",    "FAILED",    "CANCELLED",
                                       "TIMEOUT",  "NODE_FAIL",    "PREEMPTED", "BOOT_FAIL",
                                       "DEADLINE", "OUT_OF_MEMORY"};

    for (size_t i = 0; i < RF_COUNT_OF(ends); i++)
        if (rf_span_is(state, ends[i]))
            return true;
    return false;
}

/* For a try that left no outcome, or only that it was stopped. */
static void explain_end(const struct rf_search *search, const struct rf_attempt *attempt,
                        struct rf_span state, struct rf_outcome *outcome)
{
    char *log = rf_log_path(search, attempt), *printed = rf_file_tail(log, 1024);

    outcome->ending = RF_ENDED_LOST;
    if (search->status == RF_SEARCH_INTERRUPTED) {
        outcome->ending = RF_ENDED_STOPPED;
    } else if (rf_span_is(state, "TIMEOUT")) {
        outcome->ending = RF_ENDED_FAILED;
        rf_message_set(&outcome->reason, RF_TIME_LIMIT_REASON);
    } else if (rf_span_is(state, "FAILED") || rf_span_is(state, "OUT_OF_MEMORY")) {
        rf_outcome_explain(rf_span_is(state, "FAILED") ? printed : "Out Of Memory", false, outcome);
    } else if (rf_span_is(state, "COMPLETED") && !outcome->was_signalled) {
        outcome->ending = RF_ENDED_BLOCKED;
        rf_message_set(&outcome->reason, RF_UNWRITTEN_REASON);
    } else if (state.length) {
        rf_message_set(&outcome->reason, "job %u ended as %.*s", attempt->job_id, RF_SHOWN(state));
    } else {
        rf_message_set(&outcome->reason, "Slurm does not know its job");
    }
    free(printed);
    free(log);
}

static bool poll_job(struct rf_search *search, struct rf_attempt *attempt, const char *jobs)
{
    struct rf_span state = rf_jobs_state(jobs, search, attempt);
    struct rf_outcome outcome;
    bool has_outcome = rf_outcome_load(search, attempt, &outcome);

    /* After a signal, only the job's last state tells whether the user has cancelled it. */
    if ((!has_outcome || outcome.was_signalled) && !(jobs && is_over(state)))
        return false;
    if (rf_span_is(state, "CANCELLED"))
        rf_search_interrupt(search, "a job of it was cancelled");
    if (!has_outcome || outcome.ending == RF_ENDED_STOPPED)
        explain_end(search, attempt, state, &outcome);
    rf_search_collect(search, attempt, &outcome);
    return true;
}

static bool poll_jobs(struct rf_search *search)
{
    bool changed;
    char *jobs;

    leave_job();
    jobs = rf_jobs_list();
    changed = own_job && own_job == search->guard_job; /* the guard is used up */
    for (size_t i = 0; i < rf_attempt_total(search); i++)
        if (search->attempts[i].status == RF_ATTEMPT_RUNNING)
            changed |= poll_job(search, &search->attempts[i], jobs);
    free(jobs);
    return changed;
}

static void stop(struct rf_search *search, bool kills)
{
    struct rf_strings ids = {0};

    for (size_t i = 0; i < rf_attempt_total(search); i++)
        if (search->attempts[i].status == RF_ATTEMPT_RUNNING && search->attempts[i].job_id)
            rf_strings_add(&ids, rf_format("%u", search->attempts[i].job_id));
    rf_jobs_cancel((const char *[]){"--state=PENDING", NULL}, &ids);
    /* Slurm's own SIGTERM would reach srun too, which kills the ranks before they have saved. */
    rf_jobs_cancel((const char *[]){"--state=RUNNING", "--batch",
                                    kills ? "--signal=QUIT" : "--signal=USR1", NULL},
                   &ids);
    rf_strings_clear(&ids);
}

static void replace_guard(struct rf_search *search)
{
    bool needed = !search->is_check && rf_search_count(search, RF_ATTEMPT_RUNNING);
    struct rf_strings old = {0};
    struct rf_message error;

    if (search->guard_job && search->guard_job != own_job)
        rf_strings_add(&old, rf_format("%u", search->guard_job));
    search->guard_job = needed ? rf_jobs_submit_guard(search, &error) : 0;
    if (needed && !search->guard_job)
        rf_search_log(search,
                      "there is no guard job, so if the last job dies, run the search again. %s",
                      error.text);
    rf_jobs_cancel((const char *[]){"--state=PENDING", NULL}, &old);
    rf_strings_clear(&old);
}

const struct rf_executor rf_slurm_executor = {
    .is_detached = true,
    .open = open_queue,
    .count_room = count_room,
    .reserve = reserve,
    .start = start,
    .poll = poll_jobs,
    .stop = stop,
    .settle = replace_guard,
};
