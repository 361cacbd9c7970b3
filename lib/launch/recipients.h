/* Which of a rank's processes a signal is for.
 *
 * It is for the trainer, which may stand behind wrapper scripts or in a container. To signal every
 * process would kill what the trainer needs while it saves: its loader workers, the `tee` that it
 * writes to, the helper that has mounted its image, and the wrapper, whose end is the rank's. So a
 * signal goes to the topmost processes that handle it, and to all only if none does. */
#pragma once

#include "lib/launch/descendants.h"

struct rf_recipient {
    pid_t pid;
    int signal_number;
    bool through_shell; /* It is a background job, which its shell's trap is there to signal. */
};

struct rf_recipients {
    struct rf_recipient *items; /* The caller frees it. */
    size_t count;
};

/* Adds the recipients among `all` of a rank's processes. */
void rf_recipients_add(struct rf_recipients *recipients, int signal_number,
                       const struct rf_descendants *all);
