#include "lib/base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"

enum {
    EXTRA_DESCRIPTOR = 3,
    SHELL_SIGNAL_STATUS = 128
};

static const sigset_t no_signals;

pid_t rf_child_fork(int death_signal)
{
    pid_t parent = getpid(), pid = fork();

    if (pid == 0 && death_signal) {
        prctl(PR_SET_PDEATHSIG, death_signal);
        if (getppid() != parent) /* It ended before the call above. */
            _exit(EXIT_FAILURE);
    }
    return pid;
}

int rf_child_wait(pid_t pid)
{
    int status = -1;

    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return status;
}

int rf_signal_in_status(int status)
{
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - SHELL_SIGNAL_STATUS;

    return number > 0 && number < SIGRTMIN ? number : 0;
}

static int spawn(const struct rf_child *child, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int error = 0;

    posix_spawn_file_actions_init(&actions);
    if (child->no_input)
        error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!error && child->input)
        error = posix_spawn_file_actions_adddup2(&actions, child->input, STDIN_FILENO);
    if (!error && child->extra)
        error = posix_spawn_file_actions_adddup2(&actions, child->extra, EXTRA_DESCRIPTOR);
    if (!error && child->output)
        error = posix_spawn_file_actions_adddup2(&actions, child->output, STDOUT_FILENO);
    if (!error && child->errors)
        error = posix_spawn_file_actions_adddup2(&actions, child->errors, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, child->blocked);
    posix_spawnattr_setflags(&attributes, (short)(POSIX_SPAWN_SETSIGMASK |
                                                  (child->own_group ? POSIX_SPAWN_SETPGROUP : 0) |
                                                  (child->own_session ? POSIX_SPAWN_SETSID : 0)));
    if (!error)
        error = posix_spawnp(pid, child->program, &actions, &attributes, child->command,
                             child->environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* Runs in the forked child. If it cannot become what was asked for, `report` gets the reason. */
static _Noreturn void become(const struct rf_child *child, int report)
{
    if (report <= EXTRA_DESCRIPTOR)
        report = fcntl(report, F_DUPFD_CLOEXEC, EXTRA_DESCRIPTOR + 1);
    if (child->own_session)
        setsid();
    if (child->own_group)
        setpgid(0, 0);
    if (child->no_input)
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    if (child->input)
        dup2(child->input, STDIN_FILENO);
    if (child->extra && dup2(child->extra, EXTRA_DESCRIPTOR) >= 0)
        fcntl(EXTRA_DESCRIPTOR, F_SETFD, 0);
    if (child->output)
        dup2(child->output, STDOUT_FILENO);
    if (child->errors)
        dup2(child->errors, STDERR_FILENO);
    if (child->open_files)
        setrlimit(RLIMIT_NOFILE, child->open_files);
    sigprocmask(SIG_SETMASK, child->blocked, NULL);
    if (!child->directory || chdir(child->directory) == 0) {
        if (child->function) {
            close(report);
            environ = (char **)child->environment;
            _exit(child->function(child->argument));
        }
        execvpe(child->program, child->command, child->environment);
    }
    (void)!write(report, &errno, sizeof(errno));
    _exit(EXIT_FAILURE);
}

static int fork_and_become(const struct rf_child *child, pid_t *pid)
{
    int report[2], error = 0;

    if (pipe2(report, O_CLOEXEC) != 0)
        return errno;
    *pid = rf_child_fork(child->death_signal);
    if (*pid == 0) {
        close(report[0]);
        become(child, report[1]);
    }
    if (*pid < 0)
        error = errno;
    close(report[1]);
    if (TEMP_FAILURE_RETRY(read(report[0], &error, sizeof(error))) > 0)
        rf_child_wait(*pid);
    close(report[0]);
    return error;
}

/* Before glibc 2.29, as on RHEL 8, posix_spawn cannot change the directory, nor keep a descriptor
 * open that already has its number. */
static bool needs_fork(const struct rf_child *child)
{
    return child->function || child->death_signal || child->open_files || child->directory ||
           child->extra == EXTRA_DESCRIPTOR;
}

pid_t rf_child_start(const struct rf_child *child)
{
    struct rf_child complete = *child;
    pid_t pid = -1;

    if (!child->program && !child->function)
        complete.program = child->command[0];
    if (!child->environment)
        complete.environment = environ;
    if (!child->blocked)
        complete.blocked = &no_signals;
    errno = needs_fork(child) ? fork_and_become(&complete, &pid) : spawn(&complete, &pid);
    return errno ? -1 : pid;
}

struct rf_capture rf_capture_start(struct rf_child child, bool with_errors)
{
    struct rf_capture capture = {.started = rf_steady_seconds()};
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return (struct rf_capture){.start_error = errno};
    child.output = ends[1];
    child.errors = with_errors ? ends[1] : child.errors;
    capture.source = ends[0];
    capture.pid = rf_child_start(&child);
    if (capture.pid < 0) {
        capture.start_error = errno;
        close(ends[0]);
    }
    close(ends[1]);
    return capture;
}

/* Returns 0 at the end of the output, or an error number. */
static int copy_output(const struct rf_capture *capture, FILE *memory)
{
    char block[16384];

    for (;;) {
        double left = capture->started + capture->most_seconds - rf_steady_seconds();
        int wait = capture->most_seconds <= 0 ? -1 : left > 0 ? (int)(left * 1000) : 0;
        ssize_t got;

        if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){capture->source, POLLIN, 0}, 1, wait)) == 0)
            return ETIMEDOUT;
        got = TEMP_FAILURE_RETRY(read(capture->source, block, sizeof(block)));
        if (got <= 0)
            return 0;
        if (fwrite(block, (size_t)got, 1, memory) != 1)
            return ENOMEM;
    }
}

char *rf_capture_finish(struct rf_capture capture, int *status)
{
    char *text = NULL;
    size_t size;
    FILE *memory;
    int error;

    *status = -1;
    if (capture.start_error) {
        errno = capture.start_error;
        return NULL;
    }
    memory = open_memstream(&text, &size);
    error = memory ? copy_output(&capture, memory) : ENOMEM;
    if (memory && (fclose(memory) != 0 || !text))
        error = ENOMEM;
    close(capture.source);
    if (!error) {
        *status = rf_child_wait(capture.pid);
        return text;
    }
    /* Nothing waits for it, as a driver that hangs may hold it for good. */
    kill(getpgid(capture.pid) == capture.pid ? -capture.pid : capture.pid, SIGKILL);
    free(text);
    errno = error;
    return NULL;
}
