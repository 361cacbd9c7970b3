#include "lib/search/job_facts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/slurm/scontrol.h"
#include "planner/request/nodelist.h"

enum {
    MARGIN_SECONDS = 5
};

/* The job's attempt, in which its name and comment cannot be taken for fields. */
static char *show_job(uint32_t job_id, struct rf_span *attempt)
{
    char *id = rf_format("%u", job_id), *start = rf_format("JobId=%u ", job_id);
    struct rf_message unused;
    char *text = rf_query_finish(RF_SCONTROL("--all", "show", "job", id), &unused);
    const char *at = text;

    while (at && strncmp(at, start, strlen(start)) != 0) { /* an array's id brings all its tasks */
        at = strstr(at, "\nJobId=");
        at = at ? at + 1 : NULL;
    }
    *attempt = rf_span_of(at ? strchr(at, '\n') : NULL);
    free(start);
    free(id);
    return text;
}

static bool is_ending(struct rf_span attempt)
{
    struct rf_span state = rf_entry_field(attempt, "JobState");

    return state.at && !rf_span_is(state, "RUNNING") && !rf_span_is(state, "SUSPENDED") &&
           !rf_span_is(state, "RESIZING");
}

struct rf_job_facts rf_job_facts_of(uint32_t job_id)
{
    struct rf_span attempt;
    char *text = show_job(job_id, &attempt);
    double limit = rf_duration_seconds(rf_entry_field(attempt, "TimeLimit"));
    double used = rf_duration_seconds(rf_entry_field(attempt, "RunTime"));
    struct rf_job_facts facts = {is_ending(attempt), rf_entry_count(attempt, "NumNodes"),
                                 limit > 0 ? fmax(limit - used, 1) : 0};

    free(text);
    return facts;
}

double rf_time_to_stop(double time_left, double stop_seconds)
{
    double needed = stop_seconds + MARGIN_SECONDS;

    return time_left > 2 * needed ? time_left - needed : INFINITY;
}

static bool is_listed(const char *list, const char *wanted)
{
    char name[RF_HOST_SIZE];

    for (uint32_t i = 0; rf_nodelist_host(list, i, name); i++)
        if (strcmp(name, wanted) == 0)
            return true;
    return false;
}

void rf_job_take_blame(const struct rf_allocation *part, struct rf_outcome *outcome)
{
    struct rf_span attempt;
    char *text = show_job(part->job_id, &attempt);
    struct rf_span nodes = rf_entry_field(attempt, "NodeList");
    char *list = rf_format("%.*s", (int)nodes.length, nodes.at ? nodes.at : "");

    if (is_ending(attempt)) {
        outcome->ending = RF_ENDED_STOPPED;
        outcome->was_signalled = true;
    }
    for (uint32_t i = 0; nodes.at && !is_ending(attempt) && i < part->node_count; i++) {
        if (!is_listed(list, part->names[i].name)) {
            outcome->ending = RF_ENDED_LOST;
            rf_message_set(&outcome->reason, "node %s failed", part->names[i].name);
        }
    }
    free(list);
    free(text);
}
