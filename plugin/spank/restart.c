#include "plugin/spank/restart.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <slurm/spank.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "plugin/protocol.h"

#define HANDOVER_VARIABLE "RANKFIT_RESTARTED"

static const char *handed_over;
/* glibc never frees a variable's text, so the pointers alone are a faithful copy. */
static char **environment;
static size_t environment_size;

void rf_restart_remember_environment(void)
{
    handed_over = getenv(HANDOVER_VARIABLE);
    unsetenv(HANDOVER_VARIABLE);
    for (environment_size = 0; environ[environment_size];)
        environment_size++;
    environment = calloc(environment_size + 2, sizeof(char *));
    if (environment)
        memcpy(environment, environ, environment_size * sizeof(char *));
}

const char *rf_restart_handover(void)
{
    return handed_over;
}

void rf_restart_without(const char *name)
{
    size_t length = strlen(name);

    for (size_t i = environment_size; environment && i-- > 0;) {
        if (strncmp(environment[i], name, length) == 0 && environment[i][length] == '=') {
            environment[i] = environment[--environment_size];
            environment[environment_size] = NULL;
        }
    }
}

void rf_restart_with(const char *name, const char *value)
{
    size_t before = environment_size;
    char *entry;

    rf_restart_without(name);
    if (value && environment_size < before && asprintf(&entry, "%s=%s", name, value) >= 0)
        environment[environment_size++] = entry;
}

bool rf_restart(const struct rf_command_line *line, char *defaults, char *overrides,
                const char *handover)
{
    char *entry = NULL;

    if (environment && asprintf(&entry, HANDOVER_VARIABLE "=%s", handover) >= 0) {
        environment[environment_size] = entry;
        rf_command_line_execute(line, defaults, overrides, environment);
        environment[environment_size] = NULL;
        free(entry);
    }
    if (!environment || errno == ENOMEM)
        slurm_error(RF_NO_MEMORY_REFUSAL);
    else
        slurm_error("rankfit: cannot start %s again with the plan's flags: %s", line->argv[0],
                    strerror(errno));
    return false;
}

/* `*failure` gets errno before closing the pipe can change it. */
static char *read_to_end(int descriptor, int *failure)
{
    FILE *file = fdopen(descriptor, "r");
    char *text = NULL;
    size_t size = 0;

    if (!file) {
        *failure = errno;
        close(descriptor);
        return NULL;
    }
    if (getdelim(&text, &size, '\0', file) < 0) {
        *failure = errno;
        free(text);
        text = NULL;
    }
    fclose(file);
    return text;
}

char *rf_restart_aside(const struct rf_command_line *line, char *defaults, char *overrides,
                       const char *handover)
{
    sigset_t none, blocked;
    char *output;
    int ends[2], failure = 0;
    pid_t child;

    if (pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        rf_restart(line, defaults, overrides, handover);
        _exit(1);
    }
    close(ends[1]);
    /* srun has blocked Ctrl-C by now, and an unreachable controller takes long to give up on. */
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, &blocked);
    output = read_to_end(ends[0], &failure);
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    errno = failure;
    return output;
}
