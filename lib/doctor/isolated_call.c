#include "lib/doctor/isolated_call.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/child.h"

struct call {
    rf_isolated_function *function;
    const void *argument;
};

/* The reply is + or -, and then the outcome. What the foreign code prints is no part of it. */
static int run_in_child(void *argument)
{
    const struct call *call = argument;
    int reply = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    struct rf_message outcome = {""};
    bool passed;

    dup2(STDERR_FILENO, STDOUT_FILENO);
    passed = call->function(call->argument, &outcome);
    return dprintf(reply, "%c%s", passed ? '+' : '-', outcome.text) < 0;
}

bool rf_call_isolated(rf_isolated_function *function, const void *argument, unsigned timeout,
                      struct rf_message *outcome)
{
    struct call call = {function, argument};
    struct rf_capture capture =
        rf_capture_start((struct rf_child){.function = run_in_child, .argument = &call}, false);
    char *reply;
    int status;
    bool passed;

    capture.most_seconds = timeout;
    reply = rf_capture_finish(capture, &status);
    if (!reply)
        return errno == ETIMEDOUT ? RF_FAIL(outcome, "it hangs for over %u s", timeout)
                                  : RF_FAIL(outcome, "cannot try it: %s", strerror(errno));
    rf_message_set(outcome, "%s", reply[0] ? reply + 1 : "it crashes");
    passed = reply[0] == '+';
    free(reply);
    return passed;
}
