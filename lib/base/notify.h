/* A library prints nothing. What a person should hear while it works goes to a function of its
 * caller's, one line at a time and without the newline. */
#pragma once

#include "lib/base/text.h"

typedef void rf_notify(const char *format, ...) RF_PRINTF(1);
