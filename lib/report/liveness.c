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

static bool was_heard_lately(double time)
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
        !text && !strstr(error.text, "Invalid job id") && was_heard_lately(allocation->end);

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

static bool run_is_running(const struct rf_allocation_record *allocation)
{
    char host[HOST_NAME_MAX + 1] = "";

    gethostname(host, sizeof(host) - 1);
    return was_heard_lately(allocation->end) &&
           (!rf_span_is(rf_span_of(allocation->host), host) ||
            (allocation->pid > 0 && allocation->pid <= INT32_MAX &&
             (kill((pid_t)allocation->pid, 0) == 0 || errno == EPERM)));
}

void rf_records_ask_if_running(struct rf_records *records)
{
    double now = rf_now(), end = 0;
    size_t questions = 0, unfinished = 0;
    bool any = false;

    for (size_t i = records->allocation_count; i-- > 0 && questions < MOST_QUESTIONS;) {
        struct rf_allocation_record *allocation = &records->allocations[i];

        end = fmax(end, allocation->end);
        if (allocation->state != RF_JOB_CUT_SHORT)
            continue;
        questions++;
        if (allocation->id ? job_is_running(allocation) : run_is_running(allocation)) {
            allocation->state = RF_JOB_RUNNING;
            allocation->end = fmax(allocation->end, now);
            any = true;
        }
    }
    /* Running ranks are extended too, or the time since their last lines would count as idle. */
    for (size_t i = 0; i < records->world_count; i++) {
        for (size_t j = 0; j < records->worlds[i].rank_count; j++) {
            struct rf_rank_record *rank = &records->worlds[i].ranks[j];

            unfinished += rank->is_open && rank->end < end - 1;
            if (any && rank->is_open && was_heard_lately(rank->end))
                rank->end = fmax(rank->end, now);
        }
    }
    /* A job that runs or was cut short says so itself. */
    if (unfinished && !questions)
        rf_strings_add(&records->warnings,
                       rf_format("The figures of %zu rank%s stop early: the job ended first, or "
                                 "the monitor was killed.",
                                 unfinished, rf_plural(unfinished)));
}
