#include "plugin/spank/rankfit_command.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

/* The user's own rankfit comes first, as it is the one that their job will run. */
static int start(char *const *words, int output, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);

    if (error)
        return error;
    error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!error && posix_spawnp(child, words[0], &actions, NULL, words, environ) != 0)
        error = posix_spawn(child, RF_BINDIR "/rankfit", &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

int rf_own_command_run(char *const *words, char *output, size_t size)
{
    int ends[2], error, status = -1;
    size_t length = 0;
    pid_t child = 0;

    output[0] = '\0';
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    error = start(words, ends[1], &child);
    close(ends[1]);
    for (ssize_t got = 1; !error && got > 0 && length < size - 1;) {
        got = TEMP_FAILURE_RETRY(read(ends[0], output + length, size - 1 - length));
        length += got > 0 ? (size_t)got : 0;
    }
    close(ends[0]);
    if (!error)
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    output[status == 0 ? length : 0] = '\0';
    return error;
}
