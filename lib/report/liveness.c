#include "lib/report/liveness.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/clock.h"
#include "lib/slurm/scontrol.h"

enum {
    QUIET_SECONDS = 90, /* a monitor writes once a minute at least */
    MOST_QUESTIONS = 64
};

bool rf_was_heard_lately(double time)
{
    return rf_now() - time < QUIET_SECONDS;
}

static bool job_is_running(const struct rf_allocation_record *allocation)
{
    struct rf_message id = rf_message_of("%u", allocation->id), error;
    char *text =
        rf_query_finish(RF_SCONTROL("--all", "--oneliner", "show", "job", id.text), &error);
    struct rf_span rest = rf_span_of(text), line;
    /* Without Slurm here, or with its controller down, recent records have to do. */
    bool running =
        !text && !strstr(error.text, "Invalid job id") && rf_was_heard_lately(allocation->end);

    while (rf_span_next(&rest, "\n", &line)) { /* an array's id brings all its tasks */
        struct rf_span state = rf_entry_field(line, "JobState");

        if (rf_span_skip(&line, rf_message_of("JobId=%s ", id.text).text))
            running = (rf_span_is(state, "RUNNING") || rf_span_is(state, "SUSPENDED")) &&
                      rf_entry_count(line, "Restarts") == allocation->restart &&
                      /* The id may be a later job's, or another cluster's. */
                      rf_now() - rf_duration_seconds(rf_entry_field(line, "RunTime")) <
                          allocation->end + 1;
    }
    free(text);
    return running;
}

static bool ran_here(const struct rf_allocation_record *allocation)
{
    char host[HOST_NAME_MAX + 1] = "";

    gethostname(host, sizeof(host) - 1);
    return rf_span_is(rf_span_of(allocation->host), host);
}

bool rf_run_has_process(const struct rf_allocation_record *allocation)
{
    return ran_here(allocation) && allocation->pid > 0 && allocation->pid <= INT32_MAX &&
           (kill((pid_t)allocation->pid, 0) == 0 || errno == EPERM);
}

static bool run_is_running(const struct rf_allocation_record *allocation)
{
    return rf_was_heard_lately(allocation->end) &&
           (!ran_here(allocation) || rf_run_has_process(allocation));
}

/* Running ranks are extended too, or the time since their last lines would count as idle. */
static void extend_to_now(struct rf_records *records, struct rf_allocation_record *allocation)
{
    double now = rf_now();

    allocation->state = RF_JOB_RUNNING;
    allocation->end = fmax(allocation->end, now);
    for (size_t i = 0; i < records->world_count; i++) {
        for (size_t j = 0; j < records->worlds[i].rank_count; j++) {
            struct rf_rank_record *rank = &records->worlds[i].ranks[j];

            if (rank->is_open && rf_was_heard_lately(rank->end))
                rank->end = fmax(rank->end, now);
        }
    }
}

void rf_records_set_running(struct rf_records *records)
{
    if (records->allocation_count)
        extend_to_now(records, &records->allocations[records->allocation_count - 1]);
}

void rf_records_ask_if_running(struct rf_records *records)
{
    size_t questions = 0;

    for (size_t i = records->allocation_count; i-- > 0 && questions < MOST_QUESTIONS;) {
        struct rf_allocation_record *allocation = &records->allocations[i];

        if (allocation->state != RF_JOB_CUT_SHORT)
            continue;
        questions++;
        if (allocation->id ? job_is_running(allocation) : run_is_running(allocation))
            extend_to_now(records, allocation);
    }
}

void rf_records_warn_of_open_ranks(struct rf_records *records)
{
    size_t unfinished = 0;
    double end = 0;

    for (size_t i = 0; i < records->allocation_count; i++) {
        if (records->allocations[i].state != RF_JOB_ENDED)
            return;
        end = fmax(end, records->allocations[i].end);
    }
    for (size_t i = 0; i < records->world_count; i++)
        for (size_t j = 0; j < records->worlds[i].rank_count; j++)
            unfinished +=
                records->worlds[i].ranks[j].is_open && records->worlds[i].ranks[j].end < end - 1;
    if (unfinished)
        rf_strings_add(&records->warnings,
                       rf_format("The figures of %zu rank%s stop early: the job ended first, or "
                                 "the monitor was killed.",
                                 unfinished, rf_plural(unfinished)));
}
