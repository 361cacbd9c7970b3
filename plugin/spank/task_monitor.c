#include "plugin/spank/task_monitor.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/arithmetic.h"
#include "lib/node/monitor_start.h"
#include "lib/node/report_settings.h"
#include "plugin/slurm_release.h"
#include "plugin/spank/neighbours.h"
#include "plugin/spank/pyxis.h"

struct rf_monitor_settings rf_task_watch(spank_t spank, const struct rf_training *training)
{
    struct rf_monitor_settings watch = rf_monitor_settings_of(training);
    uint64_t memory = 0;
    int local = 0;

    spank_get_item(spank, S_JOB_STEPID, &watch.step);
    spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &watch.local_count);
    if (watch.step == SLURM_BATCH_SCRIPT)
        watch.role = RF_ROLE_SCRIPT;
    else
        spank_get_item(spank, S_TASK_GLOBAL_ID, &watch.rank);
    if (spank_get_item(spank, S_TASK_ID, &local) == ESPANK_SUCCESS && local > 0)
        watch.local_rank = (uint32_t)local;
    if (spank_get_item(spank, S_JOB_ALLOC_MEM, &memory) == ESPANK_SUCCESS && memory)
        watch.memory = rf_saturate(memory);
    return watch;
}

/* A batch script speaks for its steps, and otherwise the first task of the first step does. */
static bool speaks_for_job(spank_t spank, const struct rf_monitor_settings *watch)
{
    char kind[8] = "";

    spank_getenv(spank, "ENVIRONMENT", kind, sizeof(kind));
    return watch->role == RF_ROLE_SCRIPT ||
           (watch->rank == 0 && watch->step == 0 && strcmp(kind, "BATCH") != 0);
}

void rf_task_monitor_start(spank_t spank, struct rf_monitor_settings *watch)
{
    char neighbour[PATH_MAX] = "", program[PATH_MAX], folder[PATH_MAX] = "", pid[16];
    struct rf_variables variables;
    char **environment = NULL;

    if (spank_get_item(spank, S_JOB_ENV, &environment) != ESPANK_SUCCESS)
        return;
    rf_variables_init(&variables, environment);
    watch->report = rf_report_mode_of(watch->report, &variables);
    if (watch->report != RF_REPORT_NONE && rf_plugin_neighbour(RF_MONITOR_NAME, neighbour)) {
        if (rf_monitor_find(neighbour, program))
            rf_monitor_start(program, watch, environment, folder);
        else if (watch->role == RF_ROLE_SCRIPT)
            slurm_spank_log("rankfit: this job gets no report; ask your admin to install %s",
                            program);
    }
    if (folder[0] == '/') {
        rf_pyxis_share_folder(folder);
        spank_setenv(spank, RF_RECORDS_VARIABLE, folder, 1);
    } else if (folder[0] && speaks_for_job(spank, watch)) {
        slurm_spank_log("rankfit: " RF_NO_REPORT_NOTICE, folder);
    } else if (watch->report == RF_REPORT_NONE) {
        spank_unsetenv(spank, RF_RECORDS_VARIABLE);
    }
    snprintf(pid, sizeof(pid), "%d", (int)getpid());
    spank_setenv(spank, "SLURM_TASK_PID", pid, 1);
}
