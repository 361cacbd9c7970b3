/* The processes below one process, and what each does with signals, as /proc shows them now. A rank
 * may be a whole tree of wrappers and workers, and a signal has to find its way in that. */
#pragma once

#include "lib/node/procfs.h"

struct rf_descendant {
    pid_t pid;
    pid_t parent;
    char name[RF_TASK_NAME_SIZE];
    uint64_t caught, blocked, ignored; /* Each has a bit for a signal. */
};

/* A parent stands before its children. */
struct rf_descendants {
    struct rf_descendant *items; /* The caller frees it. */
    size_t count;
};

static inline uint64_t rf_signal_bit(int signal_number)
{
    return UINT64_C(1) << (signal_number - 1);
}

struct rf_descendants rf_descendants_of(pid_t ancestor);
/* Takes out those that are in `others`. */
void rf_descendants_remove(struct rf_descendants *list, const struct rf_descendants *others);
void rf_descendants_signal(pid_t ancestor, int signal_number);
