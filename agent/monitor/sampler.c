#include "agent/monitor/sampler.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/monitor/journal.h"
#include "agent/monitor/memory.h"
#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/clock.h"
#include "lib/node/process.h"
#include "lib/records/folders.h"
#include "lib/records/job_record.h"
#include "planner/request/gpus.h"

/* Samples and lines thin out as the task goes on: a short run has enough, and a long one few. */
#define SHORTEST_PAUSE 0.25
#define LONGEST_PAUSE 4.9
#define LONGEST_PAUSE_IN_WRITING 60.0
#define PAUSE_PER_TIME_RUN 0.1
/* Of one CPU, for all monitors of a node together. */
#define MEMORY_CPU_SHARE 0.001

/* Nothing of a job comes before its script. Without a plan, a step cannot know when the job began.
 */
static double stale_before(const struct rf_monitor_settings *watch)
{
    if (watch->role == RF_ROLE_SCRIPT)
        return INFINITY;
    return watch->start == RF_UNSET ? 0 : watch->start;
}

static char *open_folder(const struct rf_monitor_settings *watch, struct rf_message *error)
{
    uint32_t restart = rf_count_in_environment("SLURM_RESTART_COUNT");
    double start = watch->start == RF_UNSET ? rf_now() : watch->start;
    char *name = watch->role == RF_ROLE_SCRIPT ? rf_format("script-%u", restart)
                                               : rf_format("step-%u-%u", restart, watch->step);
    struct rf_variables variables;
    struct rf_job_size size;
    char *job = rf_job_folder_open(stale_before(watch), error);
    char *launch = rf_launch_folder_open(job, name);

    if (job && !launch)
        rf_message_set(error, "cannot make a folder in %s: %s", job, strerror(errno));
    if (launch && watch->rank == 0) {
        rf_variables_init(&variables, environ);
        rf_job_size_in(&variables, &size);
        rf_job_record_write(job, watch, start, size, NULL);
    }
    free(job);
    free(name);
    return launch;
}

static char *progress_stem(const char *folder)
{
    struct line_file file;

    if (!line_file_place(&file, folder, "progress"))
        return rf_format("%s/", folder);
    return rf_format("%.*s", (int)(strrchr(file.stem, '-') + 1 - file.stem), file.stem);
}

/* Starting NVML takes time and memory, so of the tasks that see the same GPUs only the first does.
 */
static bool watches_gpus(const struct rf_monitor_settings *watch)
{
    return watch->local_rank == 0 ||
           rf_visible_gpu_count(getenv("CUDA_VISIBLE_DEVICES")) < watch->local_count;
}

static bool is_closed_within(int lifeline, double seconds)
{
    struct pollfd end = {lifeline, POLLIN, 0};

    return TEMP_FAILURE_RETRY(poll(&end, 1, isinf(seconds) ? -1 : (int)(seconds * 1000))) != 0;
}

static void measure(const struct rf_monitor_settings *watch, pid_t task, const char *folder,
                    int lifeline)
{
    struct rf_memory_budget budget = {MEMORY_CPU_SHARE / rf_max(watch->local_count, 1), 0};
    struct rf_rank_place place = {.rank = watch->rank, .local_rank = watch->local_rank};
    char *stem = watch->role == RF_ROLE_RANK ? NULL : progress_stem(folder);
    double start = rf_seconds_on(CLOCK_BOOTTIME), before = start;
    struct rf_gpu_watches gpus = {0};
    struct rf_process_tree tree;
    struct rf_journal journal;

    rf_rank_place_complete(&place);
    rf_tree_open(&tree, task, &place, stem);
    rf_journal_open(&journal, folder, watch, &tree);
    for (bool is_last = false; !is_last; before = tree.sampled) {
        double pause = (before - start) * PAUSE_PER_TIME_RUN;

        is_last = is_closed_within(lifeline, fmin(fmax(pause, SHORTEST_PAUSE), LONGEST_PAUSE));
        rf_tree_sample(&tree, is_last);
        if (!is_last)
            rf_memory_sample(&tree, &budget);
        if (!is_last && watches_gpus(watch))
            rf_gpus_sample(&gpus, tree.sampled - before);
        if (is_last || journal.groups_announced < tree.group_count ||
            tree.sampled - journal.written >= fmin(pause, LONGEST_PAUSE_IN_WRITING))
            rf_journal_write(&journal, &tree, &gpus, is_last);
    }
    free(stem);
}

void rf_sampler_run(const struct rf_monitor_settings *watch, pid_t task, int answer, int lifeline)
{
    struct rf_message error = {""};
    char *made = watch->has_folder ? NULL : open_folder(watch, &error);
    const char *reply = made ? made : error.text;
    const char *folder = watch->has_folder ? getenv(RF_RECORDS_VARIABLE) : made;

    /* A task that has given up waiting writes no progress, and is measured all the same. */
    if (answer >= 0) {
        (void)!write(answer, reply, strlen(reply));
        close(answer);
    }
    if (folder)
        measure(watch, task, folder, lifeline);
    else
        is_closed_within(lifeline, INFINITY);
    free(made);
}
