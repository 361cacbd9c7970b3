#include "plugin/spank/task_monitor.h"

#include <stdio.h>
#include <unistd.h>

#include "lib/base/arithmetic.h"
#include "lib/base/clock.h"
#include "lib/job/task_setup.h"
#include "lib/node/procfs.h"
#include "plugin/slurm_release.h"
#include "plugin/spank/job_environment.h"
#include "plugin/spank/neighbours.h"
#include "plugin/spank/pyxis.h"
#include "plugin/spank/watching.h"

static struct {
    char name[64]; /* The tasks inherit their monitor's name. */
    uint32_t gpus;
    bool may_be_measured;
    double seconds_left;    /* slurmstepd waits for monitors this long, over all its tasks. */
    double cpu, bytes_read; /* The children that it has reaped so far have used this. */
} step;

static uint32_t visible_gpus(spank_t spank)
{
    return rf_variables_visible_gpus(
        &(struct rf_variables){.inherited = rf_job_environment(spank)});
}

/* With RF_UNSET, it is the one that the step's tasks share. */
static void name_monitor(struct rf_monitor *monitor, uint32_t local_rank)
{
    snprintf(monitor->name, sizeof(monitor->name), "%s-%u", step.name, local_rank);
}

static uint32_t local_rank_of(spank_t spank)
{
    int local = 0;

    spank_get_item(spank, S_TASK_ID, &local);
    return (uint32_t)local;
}

void rf_task_monitor_init(spank_t spank)
{
    uint32_t id = 0;

    snprintf(step.name, sizeof(step.name), RF_MONITOR_NAME "-%d-%.9f", (int)getpid(),
             rf_steady_seconds());
    spank_get_item(spank, S_JOB_STEPID, &id);
    step.gpus = visible_gpus(spank);
    step.may_be_measured = rf_step_may_be_measured(spank);
    step.seconds_left =
        RF_LAST_SAMPLE_SECONDS + (id == SLURM_BATCH_SCRIPT ? RF_SUMMARY_SECONDS : 0);
}

void rf_task_monitor_forked(spank_t spank)
{
    if (step.may_be_measured && local_rank_of(spank) == 0)
        rf_proc_reaped_use(&step.cpu, &step.bytes_read);
}

/* The task has left /proc by now, and what it used has gone into slurmstepd's own counters. */
void rf_task_monitor_ended(spank_t spank)
{
    const uint32_t local_rank = local_rank_of(spank), owners[] = {local_rank, RF_UNSET};
    double cpu = step.cpu, bytes_read = step.bytes_read, start = rf_steady_seconds();
    struct rf_monitor monitor = {.settings.local_rank = local_rank};
    struct rf_task_end end = {.status = -1};

    if (!step.may_be_measured || spank_get_item(spank, S_JOB_UID, &monitor.user) != ESPANK_SUCCESS)
        return;
    rf_proc_reaped_use(&step.cpu, &step.bytes_read);
    end.cpu = step.cpu - cpu;
    end.bytes_read = step.bytes_read - bytes_read;
    spank_get_item(spank, S_TASK_EXIT_STATUS, &end.status);
    for (size_t i = 0; i < RF_COUNT_OF(owners); i++) {
        name_monitor(&monitor, owners[i]);
        if (rf_monitor_report_end(&monitor, end, step.seconds_left))
            break;
    }
    step.seconds_left -= rf_steady_seconds() - start;
}

struct rf_monitor rf_task_monitor(spank_t spank, const struct rf_training *training)
{
    struct rf_monitor monitor = {.settings = rf_monitor_settings_of(training)};
    struct rf_monitor_settings *settings = &monitor.settings;
    uint64_t memory = 0;

    spank_get_item(spank, S_JOB_STEPID, &settings->step);
    spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &settings->local_count);
    if (settings->step == SLURM_BATCH_SCRIPT)
        settings->role = RF_ROLE_SCRIPT;
    else /* SPANK would count from 0 in each part of a heterogeneous step. */
        rf_span_to_count(rf_span_of(rf_job_variable(spank, "SLURM_PROCID")), UINT32_MAX - 1,
                         &settings->rank);
    settings->local_rank = local_rank_of(spank);
    if (spank_get_item(spank, S_JOB_ALLOC_MEM, &memory) == ESPANK_SUCCESS && memory)
        settings->memory = rf_saturate(memory);
    /* Where Slurm binds GPUs to tasks, a task's cgroup hides the others' GPUs from a monitor in it.
     * Each such task needs a monitor of its own. */
    name_monitor(&monitor, visible_gpus(spank) < step.gpus ? settings->local_rank : RF_UNSET);
    return monitor;
}

/* A batch script does, and otherwise the first task of the first step. */
static bool begins_job(spank_t spank, const struct rf_monitor_settings *settings)
{
    return settings->role == RF_ROLE_SCRIPT ||
           (settings->rank == 0 && settings->step == 0 &&
            !rf_span_is(rf_span_of(rf_job_variable(spank, "ENVIRONMENT")), "BATCH"));
}

void rf_task_monitor_join(spank_t spank, struct rf_monitor monitor, struct rf_variables *variables)
{
    struct rf_message notice;
    char folder[PATH_MAX];
    uint32_t number = 0;

    /* Each part of a heterogeneous step has a task 0, and the first part may have no GPU. */
    spank_get_item(spank, S_TASK_GLOBAL_ID, &number);
    monitor.settings.speaks = number == 0 && !rf_variables_are_of_measured_job(variables);
    notice = rf_task_join_monitor(monitor, rf_plugin_file(), begins_job(spank, &monitor.settings),
                                  variables, folder);
    if (notice.text[0])
        slurm_spank_log("rankfit: %s", notice.text);
    if (folder[0]) {
        rf_pyxis_share_folder(folder);
        rf_variables_set_records(variables, folder);
    }
}
