#include "agent/monitor/task.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/monitor/cancellation.h"
#include "agent/monitor/clock.h"
#include "agent/monitor/ending.h"
#include "lib/base/allocate.h"
#include "lib/base/arithmetic.h"
#include "lib/node/process.h"
#include "lib/records/folders.h"
#include "lib/records/job_record.h"

/* Measuring memory may take this much of one CPU, for all tasks of a step together. */
#define MEMORY_CPU_SHARE 0.001

/* Nothing of a job comes before its script. Without a plan, a step cannot know when the job began,
 * unless it is the first of all. */
static double stale_before(const struct rf_monitor_settings *settings)
{
    if (settings->role == RF_ROLE_SCRIPT)
        return INFINITY;
    if (settings->start != RF_UNSET)
        return settings->start;
    return settings->step == 0 && !getenv(RF_RECORDS_VARIABLE) ? rf_now() : 0;
}

char *rf_task_folder_open(const struct rf_monitor_settings *settings, struct rf_message *error)
{
    uint32_t restart = rf_count_in_environment("SLURM_RESTART_COUNT");
    struct rf_job_size size;
    char *name, *job, *launch;

    if (settings->has_folder)
        return rf_format("%s", getenv(RF_RECORDS_VARIABLE));
    name = settings->role == RF_ROLE_SCRIPT ? rf_format(RF_SCRIPT_FOLDER, restart)
                                            : rf_format("step-%u-%u", restart, settings->step);
    job = rf_job_folder_open(stale_before(settings), error);
    launch = rf_launch_folder_open(job, name);
    if (job && !launch)
        rf_message_set(error, "cannot make a folder in %s: %s", job, strerror(errno));
    if (launch && (settings->rank == 0 || settings->speaks)) {
        rf_job_size_in(environ, &size);
        if (!rf_job_record_write(job, settings,
                                 settings->start == RF_UNSET ? rf_now() : settings->start, size,
                                 NULL, error)) {
            free(launch);
            launch = NULL;
        }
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
                           const struct rf_monitor_settings *settings, const char *folder,
                           const struct rf_measured_node *node)
{
    struct rf_rank_place place = {.rank = settings->rank, .local_rank = settings->local_rank};
    struct rf_cgroup *cgroup = rf_allocate(1, sizeof(*cgroup));

    *task = (struct rf_measured_task){
        .pid = pid,
        .local_rank = settings->local_rank,
        .is_script = settings->role == RF_ROLE_SCRIPT,
        .step_folder = folder && !settings->has_folder ? rf_format("%s", folder) : NULL,
        .gone_at = INFINITY,
        .tree = {.progress_stem = folder ? progress_stem(folder) : NULL,
                 .is_rank = settings->role == RF_ROLE_RANK || !folder,
                 .cgroup = cgroup,
                 .paused = node->suspension.seconds},
        .budget.cpu_share = MEMORY_CPU_SHARE / rf_max(settings->local_count, 1),
    };
    if (!settings->has_folder) /* What rankfit starts itself may share a task's cgroup. */
        rf_cgroup_of_process(pid, cgroup);
    task->cgroup_memory = rf_cgroup_meter_open(cgroup, cgroup->task.text);
    rf_rank_place_complete(&place);
    rf_tree_open(&task->tree, pid, &place);
}

double rf_measured_task_look(struct rf_measured_task *task)
{
    double running;

    /* The kernel hands a reaper all counters but the wait for a CPU, so that is noted here. */
    if (isinf(task->gone_at) &&
        !rf_proc_schedule(task->pid, task->pid, &running, &task->main_wait) &&
        kill(task->pid, 0) != 0 && errno == ESRCH)
        task->gone_at = rf_boot_time();
    return task->gone_at;
}

void rf_measured_task_sample(struct rf_measured_task *task, double pause,
                             const struct rf_measured_node *node)
{
    if (!rf_tree_sample(&task->tree, rf_boot_time(), node->suspension.seconds, NULL))
        return;
    if (!rf_memory_sample_cgroup(&task->tree, &task->cgroup_memory))
        rf_memory_sample_pages(&task->tree, &task->budget);
    if (rf_task_record_has_news(&task->record, &task->tree) ||
        task->tree.sampled - task->record.written >= pause)
        rf_task_record_write(&task->record, &task->tree, node, false);
}

void rf_measured_task_close(struct rf_measured_task *task, const struct rf_task_end *end,
                            const struct rf_measured_node *node)
{
    struct rf_use total = {end->cpu, task->main_wait, end->bytes_read};
    struct rf_process_tree *tree = &task->tree;

    rf_tree_sample(tree, fmin(task->gone_at, rf_boot_time()), node->suspension.seconds, &total);
    rf_memory_sample_cgroup(tree, &task->cgroup_memory);
    if (task->step_folder)
        rf_cancellation_note(task->step_folder, task->is_script, end->status);
    for (size_t i = 0; i < tree->group_count; i++) {
        if (tree->groups[i].pid == task->pid) {
            tree->groups[i].status = end->status;
            tree->groups[i].was_stopped = end->was_stopped || rf_status_is_of_stop(end->status);
        }
    }
    rf_task_record_write(&task->record, tree, node, true);
    rf_writer_close(&task->record.writer);
    rf_tree_close(tree);
    free(task->step_folder);
}
