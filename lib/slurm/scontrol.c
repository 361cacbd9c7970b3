#include "lib/slurm/scontrol.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"

static int64_t milliseconds_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

struct rf_query rf_query_start(const char *const *command)
{
    struct rf_query query = {.started = milliseconds_now()};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return (struct rf_query){.start_error = errno};
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    /* Ctrl-C is for us to answer, and would leave a submission half made. */
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    query.start_error = posix_spawnp(&query.pid, command[0], &actions, &attributes,
                                     (char *const *)command, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    query.output = ends[0];
    if (query.start_error)
        close(ends[0]);
    return query;
}

static bool has_output_in_time(const struct rf_query *query)
{
    int64_t left = query->started + (int64_t)query->patience * 1000 - milliseconds_now();
    struct pollfd output = {query->output, POLLIN, 0};

    return !query->patience || poll(&output, 1, left > 0 ? (int)left : 0) != 0;
}

/* NULL if the command has run out of time. */
static char *read_output(const struct rf_query *query)
{
    char *text = NULL, block[16384];
    size_t size = 0;
    FILE *memory = open_memstream(&text, &size);
    ssize_t got = 1;

    while (memory && got > 0 && has_output_in_time(query))
        if ((got = TEMP_FAILURE_RETRY(read(query->output, block, sizeof(block)))) > 0)
            fwrite(block, 1, (size_t)got, memory);
    if (!memory || fclose(memory) != 0)
        rf_out_of_memory();
    if (got <= 0)
        return text;
    free(text);
    return NULL;
}

char *rf_query_finish(struct rf_query query, struct rf_message *error)
{
    struct rf_span rest, line = {"", 0};
    int status = -1;
    char *text;

    if (query.start_error) {
        rf_message_set(error, "cannot start Slurm's commands: %s; are they on PATH?",
                       strerror(query.start_error));
        return NULL;
    }
    text = read_output(&query);
    close(query.output);
    if (!text)
        kill(-query.pid, SIGKILL);
    waitpid(query.pid, &status, 0);
    if (!text) {
        rf_message_set(error, "no answer within %u s", query.patience);
        return NULL;
    }
    if (status == 0)
        return text;
    /* The last line, unless one of ours before it has the cause. */
    for (rest = rf_span_trim(rf_span_of(text)); rf_span_next(&rest, "\n", &line);)
        if (memmem(line.at, line.length, "error: rankfit: ", strlen("error: rankfit: ")))
            break;
    rf_message_set(error, "Slurm says: %.*s", (int)line.length, line.at);
    free(text);
    return NULL;
}

struct rf_span rf_record_field(struct rf_span record, const char *key)
{
    struct rf_span word;

    while (rf_span_next(&record, " \n", &word))
        if (rf_span_skip(&word, key) && rf_span_skip(&word, "="))
            return rf_span_is(word, "(null)") ? rf_span_of(NULL) : word;
    return rf_span_of(NULL);
}

uint32_t rf_record_count(struct rf_span record, const char *key)
{
    uint32_t count = 0;

    rf_span_to_count(rf_record_field(record, key), UINT32_MAX, &count);
    return count;
}

struct rf_span rf_config_value(const char *config, const char *key)
{
    struct rf_span rest = rf_span_of(config), line, name;

    while (rf_span_next(&rest, "\n", &line))
        if (rf_span_next(&line, "=", &name) && rf_span_is(rf_span_trim(name), key) &&
            !rf_span_is(rf_span_trim(line), "(null)"))
            return rf_span_trim(line);
    return rf_span_of("");
}

double rf_duration_seconds(struct rf_span time)
{
    struct rf_span rest = time, part;
    uint32_t days = 0, number;
    double seconds = 0;

    if (rf_span_next(&rest, "-", &part) && rest.at && rf_span_to_count(part, UINT32_MAX, &days))
        time = rest;
    while (rf_span_next(&time, ":", &part) && rf_span_to_count(part, 59, &number))
        seconds = seconds * 60 + number;
    return seconds + days * 86400.0;
}

bool rf_partition_is_exclusive(struct rf_span record)
{
    struct rf_span exclusive = rf_record_field(record, "Exclusive"); /* from 26.05 */

    return rf_span_is(exclusive, "NODE") || rf_span_is(exclusive, "TOPO") ||
           rf_span_is(rf_record_field(record, "OverSubscribe"), "EXCLUSIVE");
}

uint32_t rf_node_cpus_per_core(struct rf_span record)
{
    uint32_t cores = rf_record_count(record, "Sockets") * rf_record_count(record, "CoresPerSocket");
    uint32_t threads = rf_max(rf_record_count(record, "ThreadsPerCore"), 1);

    return cores == rf_record_count(record, "CPUTot") ? 1 : threads;
}
