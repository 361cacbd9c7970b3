/* The commands that rankfit's other parts call. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "lib/base/say.h"
#include "lib/launch/recording.h"
#include "lib/search/advance.h"
#include "lib/search/folder.h"
#include "lib/search/job_facts.h"
#include "lib/search/record_links.h"
#include "lib/search/runner.h"
#include "lib/search/search_preview.h"
#include "planner/request/replies.h"

int rf_search_numbers_command(int argc, char **argv)
{
    struct rf_message error = {"search-numbers is for rankfit's own use; see rankfit plan"};
    bool is_call = argc == 2 && rf_protocol_check(getenv(RF_PROTOCOL_VARIABLE), &error);
    struct rf_definition *definition = is_call ? rf_definition_read(argv[1], &error) : NULL;
    struct rf_search_size size;
    bool sound = definition && rf_search_numbers(definition, &size, &error);

    if (sound && definition->executor == RF_EXECUTOR_SLURM)
        sound = RF_FAIL(&error,
                        "%s has the slurm executor, which submits its own jobs; run "
                        "`rankfit search` with no job around it",
                        argv[1]);
    rf_definition_destroy(definition);
    if (!sound)
        return RF_QUIT(RF_EXIT_BAD_INPUT, "%s", error.text);
    puts(rf_reply_of(&rf_search_size_format, &size).text);
    return RF_EXIT_DONE;
}

/* NULL unless `words` are the numbers of a try that the search is waiting for. */
static const struct rf_attempt *find_try(const struct rf_search *search, char **words)
{
    const struct rf_definition *definition = search->definition;
    const struct rf_attempt *attempt;
    uint32_t candidate, rung, number;

    if (!rf_span_to_count(rf_span_of(words[0]), definition->candidate_count - 1, &candidate) ||
        !rf_span_to_count(rf_span_of(words[1]), definition->algorithm.rung_count - 1, &rung) ||
        !rf_span_to_count(rf_span_of(words[2]), UINT32_MAX, &number))
        return NULL;
    attempt = rf_attempt_of(search, candidate, rung);
    return attempt->status == RF_ATTEMPT_RUNNING && attempt->tries == number ? attempt : NULL;
}

static void run_in_job(const struct rf_search *search, const struct rf_attempt *attempt,
                       struct rf_outcome *outcome)
{
    sigset_t signals = rf_search_signals();
    struct rf_allocation job;
    struct rf_message unused; /* then the job's state has to tell */
    uint32_t id = 0;

    rf_span_to_count(rf_span_of(getenv("SLURM_JOB_ID")), UINT32_MAX, &id);
    outcome->ending = RF_ENDED_LOST;
    if (rf_allocation_read(id, &job, &outcome->reason)) {
        outcome->ending = RF_ENDED_BLOCKED;
        rf_search_open_records(search, &job);
        if (rf_set_up_nodes(search, &job, &outcome->reason)) {
            sigprocmask(SIG_BLOCK, &signals, NULL); /* until now there was nothing to save */
            rf_run_try(search, attempt,
                       &(struct rf_venue){&job, rf_job_facts_of(id).time_left, NULL}, outcome);
            rf_allocation_clear(&job);
            return;
        }
        rf_job_take_blame(&job, outcome);
    }
    rf_outcome_save(search, attempt, outcome, &unused);
    rf_allocation_clear(&job);
}

/* search-job FOLDER [CANDIDATE RUNG TRY]: a job of the slurm executor, or its guard. */
int rf_search_job_command(int argc, char **argv)
{
    struct rf_message error = {"search-job is for rankfit's own use; see rankfit search"};
    struct rf_search *search = argc == 2 || argc == 5 ? rf_search_load(argv[1], &error) : NULL;
    const struct rf_attempt *attempt = search && argc == 5 ? find_try(search, argv + 2) : NULL;
    struct rf_outcome outcome = {.ending = RF_ENDED_DONE};
    bool sound = search != NULL;

    if (attempt)
        run_in_job(search, attempt, &outcome);
    rf_recording_close();
    /* A job that is being ended has no time for a turn, and cannot tell why it is. */
    if (sound && !outcome.was_signalled && !search->is_check)
        sound = rf_search_advance_shared(&search, NULL, &error);
    rf_search_destroy(search);
    if (!sound)
        return RF_QUIT(RF_EXIT_FAILED, "%s", error.text);
    return outcome.ending == RF_ENDED_FAILED ? RF_EXIT_FAILED : RF_EXIT_DONE;
}
