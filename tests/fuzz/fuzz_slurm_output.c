/* What the command reads from other programs, in parts: scontrol's job, nodes, partitions and
 * configuration; srun's and the ranks' output; and a command with placeholders. */
#include <fcntl.h>
#include <stdio.h>

#include "lib/launch/placeholders.h"
#include "lib/launch/rank_event.h"
#include "lib/launch/relay.h"
#include "lib/search/outcome.h"
#include "lib/slurm/cluster_text.h"
#include "lib/slurm/scontrol.h"
#include "lib/slurm/srun.h"
#include "planner/request/nodelist.h"
#include "tests/fuzz/input.h"

struct rf_query __wrap_rf_query_start(const char *const *command);
char *__wrap_rf_query_finish(struct rf_query query, struct rf_message *error);

enum {
    JOB_ID = 7,
    MOST_NODES = 200
};

static const char *const topics[] = {"job", "node", "partition", "config"};
static const char *replies[RF_COUNT_OF(topics)];

struct rf_query __wrap_rf_query_start(const char *const *command)
{
    for (; *command; command++)
        for (int topic = 0; topic < (int)RF_COUNT_OF(topics); topic++)
            if (strcmp(*command, topics[topic]) == 0)
                return (struct rf_query){.capture.source = topic};
    return (struct rf_query){.capture.source = -1};
}

char *__wrap_rf_query_finish(struct rf_query query, struct rf_message *error)
{
    if (error)
        rf_message_set(error, "no reply");
    return query.capture.source >= 0 && replies[query.capture.source][0]
               ? strdup(replies[query.capture.source])
               : NULL;
}

/* A job of millions of nodes rightly takes long. */
static bool is_huge(const char *job)
{
    char host[RF_HOST_SIZE];

    for (const char *at = job; (at = strstr(at, "Node")); at++) {
        struct rf_span word = {at, strcspn(at, " \n")}, key;
        const char *list = rf_span_next(&word, "=", &key) && word.at ? input_text(word) : "";

        if (rf_nodelist_count(list) > MOST_NODES || rf_nodelist_host(list, MOST_NODES, host))
            return true;
    }
    return false;
}

static void read_job(void)
{
    struct rf_allocation allocation;
    struct rf_outcome outcome = {0};
    struct rf_message error = {""};

    if (rf_allocation_read(JOB_ID, &allocation, &error)) {
        REQUIRE(allocation.node_count > 0 && allocation.cpus_per_core > 0);
        rf_outcome_blame_job(&allocation, &outcome);
    } else {
        require_message(&error);
    }
    rf_allocation_clear(&allocation);
    REQUIRE(rf_job_status_of(JOB_ID, NULL).time_left >= 0);
}

static void read_line(void *context, struct rf_span *line)
{
    struct rf_world_result *result = context;
    struct rf_rank_event event;
    struct rf_srun_news news;

    if (rf_rank_event_take(line, &event))
        *result = (struct rf_world_result){.has_rank = true,
                                           .rank = event.rank,
                                           .status = (int)event.status,
                                           .start_error = event.text};
    else if (rf_srun_read_message(*line, &news))
        *result = (struct rf_world_result){
            .has_rank = true, .rank = news.first_task, .status = news.status};
}

static void read_output(struct rf_span printed)
{
    static int nowhere = -1;
    struct rf_world_result result = {0};
    struct rf_outcome outcome = {0};
    struct rf_relay relay = {.label = "[0] ", .filter = read_line, .context = &result};

    if (nowhere < 0)
        nowhere = open("/dev/null", O_WRONLY);
    relay.source = open(scratch_file("output", printed), O_RDONLY);
    relay.target = nowhere;
    rf_relay_close(&relay);
    rf_outcome_explain(&result, input_text(printed), &outcome);
}

static void read_command(const char *line)
{
    struct rf_launch launch = {.world_size = 4, .nodes = 1};
    struct rf_message error = {""};
    struct rf_strings words = {0};
    struct rf_request request;

    rf_request_init(&request);
    launch.training = request.training;
    if (!rf_strings_split(&words, line, &error) ||
        (words.count && !rf_placeholders_check(words.items, &launch.training, &error)))
        require_message(&error);
    for (size_t i = 0; i < words.count; i++)
        free(rf_placeholders_fill(words.items[i], &launch, 0));
    rf_strings_clear(&words);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rf_span input = input_start(data, size);
    struct rf_cluster_text cluster;
    struct rf_message error;

    for (size_t i = 0; i < RF_COUNT_OF(replies); i++)
        replies[i] = input_text(input_part(&input));
    if (!is_huge(replies[0]))
        read_job();
    if (rf_cluster_ask(&cluster, 0, &error) && !is_huge(cluster.partitions))
        rf_cluster_destroy(rf_cluster_of_text(&cluster));
    rf_cluster_text_clear(&cluster);
    read_output(input_part(&input));
    read_command(input_text(input_part(&input)));
    input_end();
    return 0;
}
