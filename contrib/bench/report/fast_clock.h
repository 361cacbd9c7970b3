/* Takes the place of the C library's clocks, so that a real writer of records lives through a week
 * in a moment. The machine boots at the Unix time 1,700,000,000, and its time stands still until
 * the program moves it. */
#pragma once

#include <stdint.h>

#define WEEK_MILLISECONDS (INT64_C(7) * 86400 * 1000)

extern int64_t milliseconds_since_boot;
