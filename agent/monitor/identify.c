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

bool rf_is_shell(pid_t pid)
{
    char link[32], program[PATH_MAX];
    ssize_t length;
    uint32_t unused;

    snprintf(link, sizeof(link), "/proc/%d/exe", (int)pid);
    length = readlink(link, program, sizeof(program) - 1);
    program[length > 0 ? length : 0] = '\0';
    return rf_span_to_choice(rf_span_of(basename(program)),
                             "sh|bash|dash|zsh|ksh|csh|tcsh|fish|busybox|srun|rankfit", &unused);
}

bool rf_is_worker_process(pid_t pid, const char *name, pid_t parent)
{
    char command[COMMAND_BYTES], parents[COMMAND_BYTES];
    size_t length;

    if (is_named_as_worker(name))
        return true;
    length = rf_proc_read(pid, 0, "cmdline", command, sizeof(command));
    if (!length || holds_any(command, length, "compile_worker wandb") || rf_is_shell(pid))
        return false;
    return holds_any(command, length, "--multiprocessing-fork") ||
           (rf_proc_read(parent, 0, "cmdline", parents, sizeof(parents)) == length &&
            memcmp(command, parents, length) == 0);
}

bool rf_is_worker_thread(pid_t pid, pid_t thread)
{
    char name[2 * RF_TASK_NAME_SIZE];

    rf_proc_read(pid, thread, "comm", name, sizeof(name));
    return is_named_as_worker(name);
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
static void find_gpu(struct environment environment, struct rf_rank_place *place)
{
    const char *ids = NULL, *of_step = value_in(environment, "SLURM_STEP_GPUS");
    uint32_t count;
    struct rf_span id;

    for (const char *const *name = rf_visible_gpu_variables; *name && !ids; name++)
        ids = value_in(environment, *name);
    count = rf_visible_gpu_count(ids);
    id = rf_visible_gpu_range(rf_visible_gpu_count(of_step) == count ? of_step : ids,
                              count == 1 ? 0 : place->local_rank, 1);
    if (!id.length || !rf_span_copy(id, place->gpu, sizeof(place->gpu)))
        place->gpu[0] = '\0';
}

/* Valid until the next call. */
static struct environment environment_of(pid_t pid)
{
    static char text[ENVIRONMENT_BYTES];

    return (struct environment){text, rf_proc_read(pid, 0, "environ", text, sizeof(text))};
}

bool rf_is_measured_apart(pid_t pid, const char *name)
{
    return strcmp(name, RF_MONITOR_NAME) == 0 ||
           (strcmp(name, "rankfit") == 0 &&
            value_in(environment_of(pid), RF_WORLD_RECORDS_VARIABLE));
}

bool rf_rank_place_of_process(pid_t pid, struct rf_rank_place *place)
{
    struct environment environment = environment_of(pid);

    place->rank = count_in(environment, "RANK");
    place->local_rank = count_in(environment, "LOCAL_RANK");
    place->world_size = count_in(environment, "WORLD_SIZE");
    if (place->rank == RF_UNSET)
        place->rank = place->local_rank;
    find_gpu(environment, place);
    return place->local_rank != RF_UNSET;
}

void rf_rank_place_complete(struct rf_rank_place *place)
{
    place->world_size = count_in((struct environment){0}, "WORLD_SIZE");
    find_gpu((struct environment){0}, place);
}
