/* Tells a candidate that hangs from one that is only quiet.
 *
 * A candidate shows progress by its output, by the steps in its records, or by the files in its
 * folders. The use of a CPU is none, as a rank spins while it waits for its GPU. Once a candidate
 * has reported, a much shorter standstill is enough, and costs it nothing. */
#pragma once

#include <sys/types.h>

#include "lib/search/state.h"

/* Times are those of rf_steady_seconds. Start with `since` alone. */
struct rf_silence {
    double since;
    double last_look, progress;
    off_t log_size;
};

enum rf_standstill {
    RF_MOVES,
    RF_HANGS,
    RF_HANGS_AFTER_RESULT
};

/* Call it about once a second, in the process whose output is the attempt's log. `records` is the
 * folder of the world's, or NULL. */
enum rf_standstill rf_silence_check(struct rf_silence *silence, const struct rf_search *search,
                                    const struct rf_attempt *attempt, const char *records,
                                    double now);
