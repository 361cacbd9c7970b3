#include "agent/monitor/identify.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/node/monitor_client.h"
#include "lib/node/procfs.h"
#include "planner/request/gpus.h"
#include "planner/request/request.h"

enum {
    COMMAND_BYTES = 1024,
    ENVIRONMENT_BYTES = 1 << 20
};

static bool holds_any(const char *text, size_t length, const char *words)
{
    struct rf_span rest = rf_span_of(words), word;

    while (rf_span_next(&rest, " ", &word))
        if (memmem(text, length, word.at, word.length))
            return true;
    return false;
}

/* Those of PyTorch, tf.data and DALI, and what a C program would choose. */
static bool is_named_as_worker(const char *name)
{
    return holds_any(name, strlen(name), "loader Loader data_worker tf_data [DALI]");
}

/* Apptainer may hide its program, and is then known by its name. */
bool rf_is_wrapper(pid_t pid, const char *name)
{
    char link[32], program[PATH_MAX];
    ssize_t length;
    uint32_t unused;

    snprintf(link, sizeof(link), "/proc/%d/exe", (int)pid);
    length = readlink(link, program, sizeof(program) - 1);
    program[length > 0 ? length : 0] = '\0';
    return rf_span_to_choice(
               rf_span_of(basename(program)),
               "sh|bash|dash|zsh|ksh|csh|tcsh|fish|busybox|srun|rankfit|timeout|time|xargs|unshare",
               &unused) ||
           rf_span_to_choice(rf_span_of(name), "apptainer|singularity|starter|starter-suid",
                             &unused);
}

bool rf_is_worker_process(pid_t pid, const char *name, pid_t parent)
{
    char command[COMMAND_BYTES], parents[COMMAND_BYTES];
    size_t length;

    if (is_named_as_worker(name))
        return true;
    length = rf_proc_read(pid, 0, "cmdline", command, sizeof(command));
    if (!length || holds_any(command, length, "compile_worker wandb") || rf_is_wrapper(pid, name) ||
        strcmp(name, RF_SNAPSHOT_NAME) == 0)
        return false;
    return holds_any(command, length, "--multiprocessing-fork") ||
           (rf_proc_read(parent, 0, "cmdline", parents, sizeof(parents)) == length &&
            memcmp(command, parents, length) == 0);
}

enum rf_thread_kind rf_thread_kind_of(pid_t pid, pid_t thread)
{
    char name[2 * RF_TASK_NAME_SIZE];
    size_t length = rf_proc_read(pid, thread, "comm", name, sizeof(name));

    if (holds_any(name, length, "gloo pt_nccl pt_autograd"))
        return RF_THREAD_OF_TRAINING;
    return is_named_as_worker(name) ? RF_THREAD_OF_LOADER : RF_THREAD_OTHER;
}

/* Disks and NFS give the state D. The functions are those of a sleep, a socket, Lustre and FUSE. */
bool rf_thread_waits_for_storage(pid_t pid, pid_t thread)
{
    struct rf_process_status status;
    char function[64];
    size_t length = rf_proc_read(pid, thread, "wchan", function, sizeof(function));

    return holds_any(function, length, "nanosleep wait_woken sk_wait ptlrpc request_wait_answer") ||
           (rf_proc_status(thread, &status) && status.state == 'D');
}

/* Variables as the kernel lists them, or with `text` NULL this process's own. */
struct environment {
    const char *text;
    size_t length;
};

static const char *value_in(struct environment environment, const char *name)
{
    if (!environment.text)
        return getenv(name);
    for (size_t at = 0; at < environment.length; at += strlen(environment.text + at) + 1) {
        struct rf_span entry = rf_span_of(environment.text + at);

        if (rf_span_skip(&entry, name) && rf_span_skip(&entry, "="))
            return entry.at;
    }
    return NULL;
}

static uint32_t count_in(struct environment environment, const char *name)
{
    uint32_t count;

    return rf_span_to_count(rf_span_of(value_in(environment, name)), RF_MAX_RANKS, &count)
               ? count
               : RF_UNSET;
}

/* Under a device cgroup each step's GPUs count from 0, while Slurm's own list has the node's ids.
 */
static void find_gpu(struct environment environment, uint32_t index, char gpu[RF_NAME_SIZE])
{
    const char *ids = NULL, *of_slurm = value_in(environment, "SLURM_STEP_GPUS");
    uint32_t count;
    struct rf_span id;

    of_slurm = of_slurm ? of_slurm : value_in(environment, "SLURM_JOB_GPUS");
    for (const char *const *name = rf_visible_gpu_variables; *name && !ids; name++)
        ids = value_in(environment, *name);
    count = rf_visible_gpu_count(ids);
    id = rf_visible_gpu_range(rf_visible_gpu_count(of_slurm) == count ? of_slurm : ids,
                              count == 1 ? 0 : index, 1);
    if (!id.length || !rf_span_copy(id, gpu, RF_NAME_SIZE))
        gpu[0] = '\0';
}

/* Valid until the next call. */
static struct environment environment_of(pid_t pid)
{
    static char text[ENVIRONMENT_BYTES];

    return (struct environment){text, rf_proc_read(pid, 0, "environ", text, sizeof(text))};
}

const char *rf_variable_of(pid_t pid, const char *name)
{
    return value_in(environment_of(pid), name);
}

bool rf_is_measured_apart(pid_t pid, const char *name)
{
    return strcmp(name, RF_MONITOR_NAME) == 0 ||
           (strcmp(name, "rankfit") == 0 &&
            value_in(environment_of(pid), RF_WORLD_RECORDS_VARIABLE));
}

bool rf_is_of_same_job(pid_t pid)
{
    const char *name = getenv("SLURM_JOB_ID") ? "SLURM_JOB_ID" : RF_RECORDS_VARIABLE;
    const char *own = getenv(name), *other = value_in(environment_of(pid), name);

    return own && other && strcmp(own, other) == 0;
}

bool rf_rank_place_of_process(pid_t pid, struct rf_rank_place *place)
{
    struct environment environment = environment_of(pid);

    place->rank = count_in(environment, "RANK");
    place->local_rank = count_in(environment, "LOCAL_RANK");
    place->world_size = count_in(environment, "WORLD_SIZE");
    if (place->rank == RF_UNSET)
        place->rank = place->local_rank;
    place->is_guessed = false;
    find_gpu(environment, place->local_rank, place->gpu);
    return place->local_rank != RF_UNSET;
}

void rf_rank_place_complete(struct rf_rank_place *place)
{
    place->world_size = count_in((struct environment){0}, "WORLD_SIZE");
    rf_own_gpu_id(place->local_rank, place->gpu);
}

void rf_own_gpu_id(uint32_t index, char id[RF_NAME_SIZE])
{
    find_gpu((struct environment){0}, index, id);
}
