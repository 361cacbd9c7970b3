/* Tells ranks and loader workers from other processes, with no help from the program. It goes by
 * what /proc shows of a process: its name, its command line and the variables that it began with.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/text.h"
#include "planner/request/bounds.h"

/* A fork of a program that is no shell, one of Python's multiprocessing, or one so named. */
bool rf_is_worker_process(pid_t pid, const char *name, pid_t parent);
bool rf_is_worker_thread(pid_t pid, pid_t thread);
bool rf_is_shell(pid_t pid);
/* A rank that `rankfit run` has started below a task has a monitor already. True for both. */
bool rf_is_measured_apart(pid_t pid, const char *name);

/* The numbers are RF_UNSET, and the id empty, where they are not known. */
struct rf_rank_place {
    uint32_t rank;
    uint32_t local_rank;
    uint32_t world_size;
    char gpu[RF_NAME_SIZE];
};

/* By the variables that the process was started with. False if it has no LOCAL_RANK. */
bool rf_rank_place_of_process(pid_t pid, struct rf_rank_place *place);
/* By this process's own variables, for the rank and the local rank in `place`. */
void rf_rank_place_complete(struct rf_rank_place *place);
