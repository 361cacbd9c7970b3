/* Tells ranks and loader workers from other processes, with no help from the program. It goes by
 * what /proc shows of a process: its name, its command line and the variables that it began with.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/text.h"
#include "planner/request/bounds.h"

/* A fork of a program that is no shell, one of Python's multiprocessing, or one so named. */
bool rf_is_worker_process(pid_t pid, const char *name, pid_t parent);
/* A shell, or another program that only starts the real one. Its forks are no workers. */
bool rf_is_wrapper(pid_t pid, const char *name);
/* A variable that it began with, or NULL. The value is valid until the next call of this module. */
const char *rf_variable_of(pid_t pid, const char *name);
/* Whether its variables are those of this process's job, or outside Slurm of its world. */
bool rf_is_of_same_job(pid_t pid);
/* A rank that `rankfit run` has started below a task has a monitor already. True for both. */
bool rf_is_measured_apart(pid_t pid, const char *name);

enum rf_thread_kind {
    RF_THREAD_OTHER,
    RF_THREAD_OF_LOADER,
    RF_THREAD_OF_TRAINING /* PyTorch starts it for a process group, or for backward() on a GPU. */
};

enum rf_thread_kind rf_thread_kind_of(pid_t pid, pid_t thread);
/* Whether a thread that is not running waits for a file, a server or a time. One that has nothing
 * to do waits for a queue or a lock. */
bool rf_thread_waits_for_storage(pid_t pid, pid_t thread);

/* The numbers are RF_UNSET, and the id empty, where they are not known. */
struct rf_rank_place {
    uint32_t rank;
    uint32_t local_rank;
    uint32_t world_size;
    char gpu[RF_NAME_SIZE];
    bool is_guessed;
};

/* By the variables that the process was started with. False if it has no LOCAL_RANK. */
bool rf_rank_place_of_process(pid_t pid, struct rf_rank_place *place);
/* By this process's own variables, for the rank and the local rank in `place`. */
void rf_rank_place_complete(struct rf_rank_place *place);
/* Likewise, the id on its node of one of the GPUs that this process sees. */
void rf_own_gpu_id(uint32_t index, char id[RF_NAME_SIZE]);
