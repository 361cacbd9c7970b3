#include "plugin/spank/search.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "plugin/protocol.h"
#include "plugin/spank/options.h"

/* The user's own rankfit is the one that will run the search. */
static int start_command(const char *file, int output, pid_t *child)
{
    char *const words[] = {"rankfit", "search-numbers", (char *)file, NULL};
    posix_spawn_file_actions_t actions;
    int error;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    error = posix_spawnp(child, words[0], &actions, NULL, words, environ);
    if (error)
        error = posix_spawn(child, RF_COMMAND, &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

bool rf_search_hand_over(spank_t spank)
{
    const char *file = rf_options_value(RF_OPTION_SEARCH);
    int ends[2], error, status = -1;
    char numbers[32] = "";
    pid_t child = 0;

    if (!file)
        return true;
    error = pipe2(ends, O_CLOEXEC) == 0 ? 0 : errno;
    if (!error) {
        error = start_command(file, ends[1], &child);
        close(ends[1]);
        /* The few bytes fit into the pipe. */
        while (!error && waitpid(child, &status, 0) < 0 && errno == EINTR)
            continue;
        if (read(ends[0], numbers, sizeof(numbers) - 1) <= 0)
            status = -1;
        close(ends[0]);
    }
    if (error)
        slurm_error("rankfit: --dp-search needs the rankfit command (%s); put it on PATH",
                    strerror(error));
    numbers[strcspn(numbers, "\n")] = '\0';
    return status == 0 &&
           spank_job_control_setenv(spank, RF_CONTROL_SEARCH, numbers, 1) == ESPANK_SUCCESS;
}
