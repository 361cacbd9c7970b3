#include "cli/scontrol.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"
#include "planner/arithmetic.h"

struct rf_query rf_query_start(const char *const *command)
{
    struct rf_query query = {0};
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

char *rf_query_finish(struct rf_query query, struct rf_message *error)
{
    struct rf_span rest, line = {"", 0};
    char *text = NULL;
    size_t size = 0;
    int status = -1;
    FILE *output;

    if (query.start_error) {
        rf_message_set(error, "cannot start Slurm's commands: %s; are they on PATH?",
                       strerror(query.start_error));
        return NULL;
    }
    output = fdopen(query.output, "r");
    if (!output || getdelim(&text, &size, '\0', output) < 0) {
        free(text);
        text = rf_format("%s", "");
    }
    if (output)
        fclose(output);
    waitpid(query.pid, &status, 0);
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

uint32_t rf_node_cpus_per_core(struct rf_span record)
{
    uint32_t cores = rf_record_count(record, "Sockets") * rf_record_count(record, "CoresPerSocket");
    uint32_t threads = rf_max(rf_record_count(record, "ThreadsPerCore"), 1);

    return cores == rf_record_count(record, "CPUTot") ? 1 : threads;
}
