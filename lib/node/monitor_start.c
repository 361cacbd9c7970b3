#include "lib/node/monitor_start.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "lib/node/process.h"
#include "planner/ranks/encoding.h"

/* A file system that hangs costs the task this long, and its records. */
enum {
    ANSWER_MILLISECONDS = 10000
};

bool rf_monitor_find(const char *neighbour, char program[PATH_MAX])
{
    static const char installed[] = RF_BINDIR "/" RF_MONITOR_NAME;

    static_assert(sizeof(installed) <= PATH_MAX, "bindir is too long");
    if (rf_path_beside(neighbour, RF_MONITOR_NAME, program) && access(program, X_OK) == 0)
        return true;
    memcpy(program, installed, sizeof(installed));
    return access(program, X_OK) == 0;
}

/* The monitor writes its answer, or closes the pipe. Either way its start has succeeded. */
static void await_monitor(int answer, char folder[PATH_MAX])
{
    struct pollfd readable = {answer, POLLIN, 0};
    ssize_t length = 0;

    if (TEMP_FAILURE_RETRY(poll(&readable, 1, ANSWER_MILLISECONDS)) > 0)
        length = TEMP_FAILURE_RETRY(read(answer, folder, PATH_MAX - 1));
    folder[length > 0 ? length : 0] = '\0';
}

static void become_monitor(const char *program, const struct rf_monitor_settings *watch, pid_t task,
                           int answer, char *const *environment)
{
    char encoded[RF_ENCODED_WATCH_SIZE], task_word[16], answer_word[16];
    struct rf_text text = rf_text_in(encoded, sizeof(encoded));

    rf_watch_encode(watch, &text);
    snprintf(task_word, sizeof(task_word), "%d", (int)task);
    snprintf(answer_word, sizeof(answer_word), "%d", answer);
    if (!watch->has_folder)
        fcntl(answer, F_SETFD, 0);
    execve(program, (char *const[]){RF_MONITOR_NAME, task_word, answer_word, encoded, NULL},
           environment);
}

/* Under srun --pty the task leads the terminal's session, and must go on doing so: a program that
 * makes a process group would otherwise move to the background. All signals are blocked. */
static bool give_up_terminal(void)
{
    sigset_t hang_up;

    if (tcgetsid(STDIN_FILENO) != getpid() || ioctl(STDIN_FILENO, TIOCNOTTY) != 0)
        return false;
    sigemptyset(&hang_up);
    sigaddset(&hang_up, SIGHUP);
    sigaddset(&hang_up, SIGCONT);
    while (sigtimedwait(&hang_up, NULL, &(struct timespec){0}) > 0)
        continue;
    return true;
}

static void take_terminal(void)
{
    setsid();
    ioctl(STDIN_FILENO, TIOCSCTTY, 0);
}

void rf_monitor_start(const char *program, const struct rf_monitor_settings *watch,
                      char *const *environment, char folder[PATH_MAX])
{
    pid_t monitor = getpid(), task;
    sigset_t all, before;
    bool had_terminal;
    int ends[2];

    folder[0] = '\0';
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    /* The monitor keeps them blocked, and so survives those that are meant for the task. */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    had_terminal = give_up_terminal();
    task = fork();
    if (task > 0) {
        become_monitor(program, watch, task, ends[1], environment);
        kill(task, SIGKILL); /* it has done nothing yet, and this process takes its place */
        waitpid(task, NULL, 0);
    }
    close(ends[1]);
    if (task == 0) {
        /* SIGKILL is the one signal that the monitor cannot pass on. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != monitor)
            raise(SIGKILL);
        await_monitor(ends[0], folder);
    }
    close(ends[0]);
    if (had_terminal)
        take_terminal();
    sigprocmask(SIG_SETMASK, &before, NULL);
}
