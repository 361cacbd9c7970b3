#include "lib/slurm/job_status.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/slurm/scontrol.h"
#include "planner/request/nodelist.h"

/* An array's id brings all its tasks. The entry's first line is left out, as the job's name there
 * could be taken for a field. */
static struct rf_span entry_of(const char *text, uint32_t job_id)
{
    struct rf_span rest = rf_span_of(text), line;

    while (rf_span_next(&rest, "\n", &line))
        if (strncmp(line.at, "JobId=", strlen("JobId=")) == 0 &&
            rf_entry_count(line, "JobId") == job_id)
            break;
    return rest;
}

static bool is_listed(const char *list, const char *wanted)
{
    char name[RF_HOST_SIZE];

    for (uint32_t i = 0; rf_nodelist_host(list, i, name); i++)
        if (strcmp(name, wanted) == 0)
            return true;
    return false;
}

struct rf_job_status rf_job_status_of(uint32_t job_id, const struct rf_allocation *part)
{
    struct rf_message unused;
    char *id = rf_format("%u", job_id);
    char *text = rf_query_finish(RF_SCONTROL("--all", "show", "job", id), &unused);
    struct rf_span entry = entry_of(text, job_id), state = rf_entry_field(entry, "JobState");
    double limit = rf_duration_seconds(rf_entry_field(entry, "TimeLimit"));
    double used = rf_duration_seconds(rf_entry_field(entry, "RunTime"));
    char *nodes = rf_entry_copy(entry, "NodeList");
    struct rf_job_status job = {
        .is_ending = state.at && !rf_span_is(state, "RUNNING") && !rf_span_is(state, "SUSPENDED") &&
                     !rf_span_is(state, "RESIZING"),
        .node_count = rf_entry_count(entry, "NumNodes"),
        .time_left = limit > 0 ? fmax(limit - used, 1) : 0,
    };

    for (uint32_t i = 0; part && nodes[0] && i < part->node_count; i++)
        if (!is_listed(nodes, part->names[i].name))
            job.lost_node = part->names[i].name;
    free(nodes);
    free(text);
    free(id);
    return job;
}
