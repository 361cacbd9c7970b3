#include "lib/slurm/job_facts.h"

#include <stdlib.h>
#include <string.h>

#include "lib/node/environment.h"
#include "lib/slurm/scontrol.h"
#include "planner/request/gpus.h"

enum {
    PATIENCE_SECONDS = 8 /* A job may be waiting to end, with its summary still to come. */
};

static char *answer_to(struct rf_query query, struct rf_message *error)
{
    query.patience = PATIENCE_SECONDS;
    return rf_query_finish(query, error);
}

static void add_component(struct rf_span entry, struct rf_job_grant *grant)
{
    char *resources = rf_entry_copy(entry, "JOB_GRES");
    struct rf_gpus gpus;

    if (rf_gpus_parse(resources, RF_GPUS_AMONG_RESOURCES, &gpus))
        grant->gpus += gpus.count;
    grant->cpus += rf_entry_count(entry, "NumCPUs");
    grant->nodes += rf_entry_count(entry, "NumNodes");
    grant->start = rf_entry_count(entry, "StartTime");
    grant->has_script |= rf_entry_count(entry, "BatchFlag") != 0;
    grant->components++;
    free(resources);
}

bool rf_job_grant_ask(uint32_t id, struct rf_job_grant *grant)
{
    struct rf_message name = rf_message_of("%u", id);
    const char *const command[] = {"scontrol", "--all", "--oneliner", "--details",
                                   "show",     "job",   name.text,    NULL};
    struct rf_strings environment = rf_env_copy(NULL);
    struct rf_span rest, entry;
    char *text;

    rf_env_set(&environment, "SLURM_TIME_FORMAT", "%%s");
    text = answer_to(rf_query_start_in(command, environment.items), NULL);
    *grant = (struct rf_job_grant){0};
    /* An array's id brings all its tasks. */
    for (rest = rf_span_of(text); rf_span_next(&rest, "\n", &entry);)
        if (rf_entry_count(entry, "JobId") == id || rf_entry_count(entry, "HetJobId") == id)
            add_component(entry, grant);
    free(text);
    rf_strings_clear(&environment);
    return grant->components > 0;
}

enum rf_queue_state rf_queue_state_ask(const char *job, struct rf_message *reason)
{
    char *text = answer_to(RF_SCONTROL("--all", "--oneliner", "show", "job", job), reason);
    enum rf_queue_state found = RF_QUEUE_GONE;
    struct rf_span rest = rf_span_of(text), entry;
    uint32_t unused;

    if (!text)
        return strstr(reason->text, "Invalid job id") ? RF_QUEUE_GONE : RF_QUEUE_NO_ANSWER;
    while (rf_span_next(&rest, "\n", &entry)) {
        struct rf_span state = rf_entry_field(entry, "JobState");

        if (!strchr(job, '_') && !rf_span_is(rf_entry_field(entry, "JobId"), job))
            continue;
        if (rf_span_to_choice(state, "RUNNING|SUSPENDED|STOPPED|COMPLETING", &unused))
            found = RF_QUEUE_RUNNING;
        if (rf_span_to_choice(state, "PENDING|CONFIGURING|REQUEUED|REQUEUE_HOLD", &unused)) {
            struct rf_span why = rf_entry_field(entry, "Reason");

            rf_message_set(reason, "%.*s", RF_SHOWN(why));
            found = RF_QUEUE_WAITING;
        }
    }
    free(text);
    return found;
}
