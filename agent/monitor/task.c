#include "agent/monitor/task.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/base/clock.h"
#include "lib/node/process.h"
#include "lib/records/folders.h"
#include "lib/records/job_record.h"

/* Measuring memory may take this much of one CPU, for all tasks of a step together. */
#define MEMORY_CPU_SHARE 0.001

/* Nothing of a job comes before its script. Without a plan, a step cannot know when the job began.
 */
static double stale_before(const struct rf_monitor_settings *settings)
{
    if (settings->role == RF_ROLE_SCRIPT)
        return INFINITY;
    return settings->start == RF_UNSET ? 0 : settings->start;
}

char *rf_task_folder_open(const struct rf_monitor_settings *settings, struct rf_message *error)
{
    uint32_t restart = rf_count_in_environment("SLURM_RESTART_COUNT");
    struct rf_job_size size;
    char *name, *job, *launch;

    if (settings->has_folder)
        return rf_format("%s", getenv(RF_RECORDS_VARIABLE));
    name = settings->role == RF_ROLE_SCRIPT ? rf_format("script-%u", restart)
                                            : rf_format("step-%u-%u", restart, settings->step);
    job = rf_job_folder_open(stale_before(settings), error);
    launch = rf_launch_folder_open(job, name);
    if (job && !launch)
        rf_message_set(error, "cannot make a folder in %s: %s", job, strerror(errno));
    if (launch && settings->rank == 0) {
        rf_job_size_in(environ, &size);
        rf_job_record_write(job, settings, settings->start == RF_UNSET ? rf_now() : settings->start,
                            size, NULL);
    }
    free(job);
    free(name);
    return launch;
}

static char *progress_stem(const char *folder)
{
    struct line_file file = {0};

    if (!line_file_place(&file, folder, "progress"))
        return rf_format("%s/", folder);
    return rf_format("%.*s", (int)(strrchr(file.stem, '-') + 1 - file.stem), file.stem);
}

void rf_measured_task_open(struct rf_measured_task *task, pid_t pid,
                           const struct rf_monitor_settings *settings, const char *folder)
{
    struct rf_rank_place place = {.rank = settings->rank, .local_rank = settings->local_rank};

    *task = (struct rf_measured_task){
        .pid = pid,
        .local_rank = settings->local_rank,
        .gone_at = INFINITY,
        .budget.cpu_share = MEMORY_CPU_SHARE / rf_max(settings->local_count, 1),
    };
    rf_rank_place_complete(&place);
    rf_tree_open(&task->tree, pid, &place,
                 settings->role == RF_ROLE_RANK || !folder ? NULL : progress_stem(folder));
}

double rf_measured_task_look(struct rf_measured_task *task)
{
    double running;

    /* The kernel hands a reaper all counters but the wait for a CPU, so that is noted here. */
    if (isinf(task->gone_at) &&
        !rf_proc_schedule(task->pid, task->pid, &running, &task->main_wait) &&
        kill(task->pid, 0) != 0 && errno == ESRCH)
        task->gone_at = rf_seconds_on(CLOCK_BOOTTIME);
    return task->gone_at;
}

void rf_measured_task_sample(struct rf_measured_task *task, double pause,
                             const struct rf_gpus_seen *gpus)
{
    if (!rf_tree_sample(&task->tree, rf_seconds_on(CLOCK_BOOTTIME), NULL))
        return;
    rf_memory_sample(&task->tree, &task->budget);
    if (task->record.groups_announced < task->tree.group_count ||
        task->tree.sampled - task->record.written >= pause)
        rf_task_record_write(&task->record, &task->tree, gpus, false);
}

void rf_measured_task_close(struct rf_measured_task *task, struct rf_use total,
                            const struct rf_gpus_seen *gpus)
{
    total.cpu_wait = task->main_wait;
    rf_tree_sample(&task->tree, fmin(task->gone_at, rf_seconds_on(CLOCK_BOOTTIME)), &total);
    rf_task_record_write(&task->record, &task->tree, gpus, true);
    rf_writer_close(&task->record.writer);
    rf_tree_close(&task->tree);
}
