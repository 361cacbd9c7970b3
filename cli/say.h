/* Messages for the user of the command, and its exit statuses. Only cli/ prints; the libraries
 * under it return their results and errors. */
#pragma once

#include "lib/base/text.h"

enum rf_exit {
    RF_EXIT_DONE = 0,
    RF_EXIT_FAILED = 1,
    RF_EXIT_BAD_INPUT = 2
};

/* One line on standard error. */
void rf_say(const char *format, ...) RF_PRINTF(1);
/* The same as an error. A macro, so that the analyzers see the status. */
#define RF_QUIT(status, ...) (rf_say("error: " __VA_ARGS__), (status))
