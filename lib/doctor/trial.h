/* Runs foreign code, such as a driver's, where it can neither crash the doctor nor hang it. */
#pragma once

#include "lib/base/text.h"

typedef bool rf_trial(const void *argument, struct rf_message *outcome);

/* In a child process. It gives what `trial` gave, or false after a crash or `patience` seconds. */
bool rf_trial_run(rf_trial *trial, const void *argument, unsigned patience,
                  struct rf_message *outcome);
