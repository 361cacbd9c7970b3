#include "lib/slurm/batch.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/allocate.h"
#include "lib/node/environment.h"
#include "lib/node/process.h"
#include "lib/slurm/scontrol.h"
#include "planner/ranks/probe_variables.h"
#include "planner/request/request.h"

const char *rf_batch_state_name(enum rf_batch_state state)
{
    static const char *const names[] = {"",          "COMPLETED", "FAILED",    "OUT_OF_MEMORY",
                                        "CANCELLED", "TIMEOUT",   "NODE_FAIL", "PREEMPTED",
                                        "BOOT_FAIL", "DEADLINE",  ""};

    return names[state];
}

/* Such a variable describes a job, or would change what one of the commands does. */
static bool is_in_the_way(struct rf_span entry)
{
    if (rf_span_skip(&entry, "SLURM_"))
        return !rf_span_skip(&entry, "CONF") && !rf_span_skip(&entry, "MPI_TYPE=");
    return rf_span_skip(&entry, "SQUEUE_") || rf_span_skip(&entry, "SCANCEL_") ||
           rf_span_skip(&entry, "SBATCH_WAIT=") || rf_span_skip(&entry, "SBATCH_ARRAY_INX=");
}

/* Clears `words`. */
static char *run(struct rf_strings *words, struct rf_message *error)
{
    struct rf_strings all = rf_env_copy(NULL), kept = {0};
    char *output;

    rf_env_apply(&all, rf_variables_withdraw);
    rf_env_apply(&all, rf_variables_leave_job);
    for (size_t i = 0; i < all.count; i++)
        if (!is_in_the_way(rf_span_of(all.items[i])))
            rf_strings_add_copy(&kept, all.items[i]);
    output =
        rf_query_finish(rf_query_start_in((const char *const *)words->items, kept.items), error);
    rf_strings_clear(&kept);
    rf_strings_clear(&all);
    rf_strings_clear(words);
    return output;
}

static char *run_sbatch(const struct rf_batch_job *job, bool only_tests, struct rf_message *error)
{
    const char *const flags[][2] = {{"chdir", job->directory},
                                    {"job-name", job->name},
                                    {"comment", job->comment},
                                    {"partition", job->partition},
                                    {"account", job->account},
                                    {"qos", job->qos},
                                    {"time", job->time},
                                    {"mem", job->memory},
                                    {"exclude", job->excluded},
                                    {"begin", job->begin},
                                    {NULL}};
    struct rf_strings words = {0};
    char *after = NULL, self[PATH_MAX];

    RF_STRINGS_ADD(&words, rf_process_program(self) ? self : "rankfit", "sbatch", "--parsable",
                   "--no-requeue", "--export=ALL", "--output=/dev/null",
                   only_tests ? "--test-only" : NULL);
    for (size_t i = 0; flags[i][0]; i++)
        if (flags[i][1])
            rf_strings_add(&words, rf_format("--%s=%s", flags[i][0], flags[i][1]));
    if (job->world_size) { /* Under Mode=advise, only the second counts. */
        rf_strings_add(&words, rf_format("--dp-world-sizes=%u", job->world_size));
        rf_strings_add(&words, rf_format("--gpus=%u", job->world_size));
    }
    if (job->world_size && job->workers != RF_UNSET)
        rf_strings_add(&words, rf_format("--dp-workers=%u", job->workers));
    for (size_t i = 0; job->after && i < job->after->count; i++)
        after = rf_join(after, "?afterany:", job->after->items[i]);
    if (job->after)
        rf_strings_add(&words, rf_format("--dependency=afterany:%s", after ? after : ""));
    free(after);
    rf_strings_add_all(&words, job->script);
    return run(&words, error);
}

bool rf_batch_test(const struct rf_batch_job *job, struct rf_message *error)
{
    char *output = run_sbatch(job, true, error);
    bool accepted = output != NULL;

    free(output);
    return accepted;
}

/* Among sbatch's messages, the id is the line that is a number, or a number and a cluster. */
uint32_t rf_batch_submit(const struct rf_batch_job *job, struct rf_message *error)
{
    char *output = run_sbatch(job, false, error);
    struct rf_span rest = rf_span_of(output), line, number;
    uint32_t id = 0;

    while (!id && rf_span_next(&rest, "\n", &line))
        if (rf_span_next(&line, ";", &number))
            rf_span_to_count(number, UINT32_MAX, &id);
    if (output && !id)
        rf_message_set(error, "sbatch gave no job id");
    free(output);
    return id;
}

/* scancel's failure means nothing, as a job may have ended by now. */
void rf_batch_stop(const struct rf_strings *ids, int signal_number)
{
    struct rf_strings words = {0};

    if (!ids->count)
        return;
    RF_STRINGS_ADD(&words, "scancel", "--state=PENDING");
    rf_strings_add_all(&words, ids);
    free(run(&words, NULL));
    if (!signal_number)
        return;
    RF_STRINGS_ADD(&words, "scancel", "--state=RUNNING", "--batch");
    rf_strings_add(&words, rf_format("--signal=%d", signal_number));
    rf_strings_add_all(&words, ids);
    free(run(&words, NULL));
}

char *rf_queue_read(void)
{
    struct rf_strings words = {0};

    RF_STRINGS_ADD(&words, "squeue", "--me", "--all", "--states=all", "--noheader",
                   "--format=%A %T %k\t%r");
    return run(&words, NULL);
}

static enum rf_batch_state state_named(struct rf_span name)
{
    enum rf_batch_state state = RF_BATCH_UNKNOWN;

    while (state < RF_BATCH_NOT_OVER && !rf_span_is(name, rf_batch_state_name(state)))
        state++;
    return state;
}

enum rf_batch_state rf_queue_find(const char *queue, uint32_t *id, const char *comment)
{
    struct rf_span rest = rf_span_of(queue), line, number, name;
    enum rf_batch_state state = RF_BATCH_UNKNOWN;
    uint32_t found;

    while (state == RF_BATCH_UNKNOWN && rf_span_next(&rest, "\n", &line)) {
        if (rf_span_next(&line, " ", &number) && rf_span_to_count(number, UINT32_MAX, &found) &&
            rf_span_next(&line, " ", &name) &&
            (*id ? found == *id : rf_span_skip(&line, comment) && rf_span_skip(&line, "\t"))) {
            *id = found;
            state = state_named(name);
        }
    }
    return state;
}

struct rf_message rf_queue_reason(const char *queue, uint32_t id)
{
    struct rf_message start = rf_message_of("%u PENDING ", id);
    struct rf_span rest = rf_span_of(queue), line, comment;
    uint32_t unused;

    while (rf_span_next(&rest, "\n", &line))
        if (rf_span_skip(&line, start.text) && rf_span_next(&line, "\t", &comment) && line.length &&
            !rf_span_to_choice(line, "None|Priority|Resources", &unused))
            return rf_message_of("%.*s", (int)line.length, line.at);
    return (struct rf_message){""};
}

/* A limit per user may just be taken up by the user's other jobs, and a group's by anyone's. */
bool rf_queue_reason_is_size(const char *queue, const char *reason)
{
    bool is_of_user = strstr(reason, "PerUser") && !strstr(reason, "Job") &&
                      !strstr(queue, " RUNNING ") && !strstr(queue, " COMPLETING ") &&
                      !strstr(queue, " CONFIGURING ") && !strstr(queue, " SUSPENDED ");

    return is_of_user || strstr(reason, "PartitionNodeLimit") || strstr(reason, "PerNode") ||
           (strstr(reason, "PerJob") && !strstr(reason, "Wall"));
}

uint32_t rf_queue_newest(const char *queue)
{
    struct rf_span rest = rf_span_of(queue), line, number, name;
    uint32_t newest = 0, id;

    while (rf_span_next(&rest, "\n", &line))
        if (rf_span_next(&line, " ", &number) && rf_span_to_count(number, UINT32_MAX, &id) &&
            id > newest && rf_span_next(&line, " ", &name) &&
            state_named(name) == RF_BATCH_NOT_OVER)
            newest = id;
    return newest;
}
