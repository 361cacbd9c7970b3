/* Runs foreign code, such as a driver's, in a child process, where it can neither crash the doctor
 * nor hang it. */
#pragma once

#include "lib/base/text.h"

typedef bool rf_isolated_function(const void *argument, struct rf_message *outcome);

/* Gives what `function` gave, or false after a crash or `timeout` seconds. */
bool rf_call_isolated(rf_isolated_function *function, const void *argument, unsigned timeout,
                      struct rf_message *outcome);
