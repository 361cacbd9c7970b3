/* Which of a rank's processes a signal is for.
 *
 * The trainer should get it, and may stand behind wrapper scripts or in a container. To signal
 * every process would kill what the trainer needs while it saves: its loader workers, the `tee`
 * that it writes to, the helper that has mounted its image, and the wrapper, whose end is the
 * rank's. So a signal goes to the topmost processes that handle it, or to all if none does. */
#pragma once

#include "lib/launch/descendants.h"

struct rf_recipient {
    pid_t pid;
    bool can_survive;   /* It handles or ignores the signal. */
    bool through_shell; /* A background job is left to its shell's trap to signal. */
};

struct rf_recipients {
    struct rf_recipient *items; /* The caller frees it. */
    size_t count;
};

/* Picks the recipients from `all` of a rank's processes. */
struct rf_recipients rf_recipients_among(const struct rf_descendants *all, int signal_number);
