/* A forwarder's snapshot: an idle Python that has imported its script's libraries, and forks the
 * command of a later try. The probe's `warm` package is the other side.
 *
 * The two share a socket and a file that have no names, so nobody else can reach them. The snapshot
 * and its forks are the forwarder's children, and so in its cgroup and on its GPUs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "lib/base/string_list.h"

#define RF_SNAPSHOT_VARIABLE "RANKFIT_WARM"

struct rf_snapshot {
    int link, order;            /* 0 without one */
    pid_t pid;                  /* 0 until it has told of itself */
    uint32_t cold_milliseconds; /* This try has spent them on the imports. */
};

/* Only a Python that is started directly, or through env, does the same for every try. */
bool rf_snapshot_suits(char *const *command);

/* Words go first, each behind a '=', and then the variables. An empty text ends the order. */
char *rf_order_encode(char *const *words, char *const *variables, size_t *size);

/* Starts the command as a fork of the snapshot, or else forks as rf_child_fork does, and the child
 * is then set up to leave a new snapshot. `is_warm` says which. */
pid_t rf_snapshot_fork(struct rf_snapshot *snapshot, char *const *command,
                       const struct rf_strings *environment, bool *is_warm);
bool rf_snapshot_is_ready(struct rf_snapshot *snapshot);
