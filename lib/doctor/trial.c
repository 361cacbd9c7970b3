#include "lib/doctor/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Small enough for a pipe to carry it in one piece. */
struct verdict {
    bool passed;
    struct rf_message outcome;
};

static _Noreturn void run_child(rf_trial *trial, const void *argument, int output)
{
    struct verdict verdict = {0};

    dup2(STDERR_FILENO, STDOUT_FILENO); /* ours may be JSON */
    verdict.passed = trial(argument, &verdict.outcome);
    _exit(write(output, &verdict, sizeof(verdict)) != sizeof(verdict));
}

bool rf_trial_run(rf_trial *trial, const void *argument, unsigned patience,
                  struct rf_message *outcome)
{
    struct verdict verdict = {0};
    int ends[2];
    pid_t child;

    fflush(NULL);
    if (pipe2(ends, O_CLOEXEC) != 0)
        return RF_FAIL(outcome, "cannot try it: %s", strerror(errno));
    child = fork();
    if (child == 0)
        run_child(trial, argument, ends[1]);
    close(ends[1]);
    if (child < 0) {
        rf_message_set(&verdict.outcome, "cannot try it: %s", strerror(errno));
    } else if (poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, (int)patience * 1000) != 1) {
        rf_message_set(&verdict.outcome, "it hangs for over %u s", patience);
        kill(child, SIGKILL); /* and no wait: a driver may hold it for good */
    } else {
        if (read(ends[0], &verdict, sizeof(verdict)) != sizeof(verdict))
            rf_message_set(&verdict.outcome, "it crashes");
        waitpid(child, NULL, 0);
    }
    close(ends[0]);
    *outcome = verdict.outcome;
    return verdict.passed;
}
