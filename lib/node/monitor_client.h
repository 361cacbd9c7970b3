/* How a task gets its monitor, which stands beside the tasks: one process for a step on a node.
 *
 * The monitor listens on an abstract Unix socket whose name the step's tasks agree on. The first
 * task to bind that name starts the monitor as an orphan in a session of its own. So it is the
 * user's process in the job's cgroup, but no task's parent or child and no child of slurmstepd.
 * Each task joins just before its exec. Whoever reaps the task, slurmstepd or rankfit's forwarder,
 * reports its end and waits a moment for the last sample. The monitor ends with its last task.
 *
 * Every wait here has a limit, and a failure only costs measurements. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "planner/ranks/monitor_settings.h"

#define RF_MONITOR_NAME "rankfit-monitor"
#define RF_SNAPSHOT_NAME "rankfit-warm" /* See lib/launch/snapshot.h. */

enum {
    RF_MONITOR_SOCKET = 3, /* The monitor is started with the listening socket here. */
    RF_MONITOR_PROTOCOL = 2,
    RF_LAST_SAMPLE_SECONDS = 3,
    RF_SUMMARY_SECONDS = 20
};

/* What a task's reaper tells of its end. */
struct rf_task_end {
    /* It has used this much with its children. They are 0 while /proc still shows it. */
    double cpu, bytes_read;
    int32_t status;       /* as wait() gives it, or -1 */
    uint32_t was_stopped; /* The reaper has seen a signal that told it to end. */
};

/* A connection carries one of these. The monitor answers a joining task with its folder of records,
 * or with why there is none, and it answers a task's end by hanging up. */
struct rf_monitor_message {
    uint32_t protocol;
    uint32_t is_end;
    pid_t reaper; /* A joining task names its parent. */
    union {
        struct rf_task_end end;
        pid_t child; /* Unless 0, a reaper joins for this task. */
    };
    struct rf_monitor_settings settings; /* At an end, only `local_rank` counts. */
};

/* A task's view of its monitor. */
struct rf_monitor {
    char name[96];
    uid_t user;           /* Only a monitor of this user's is told of the task's end. */
    char *const *command; /* It starts the monitor, and is NULL if the task is not measured. */
    struct rf_monitor_settings settings;
    pid_t child; /* The task, if that is not this process. */
};

/* It lies beside `neighbour`, which is a file, or where it was installed. */
bool rf_monitor_find(const char *neighbour, char program[PATH_MAX]);

/* Starts the monitor unless it runs already. Joining does so too, so this is only for a process
 * that is about to become a subreaper, and would adopt it. False if another process has the name.
 */
bool rf_monitor_start(const struct rf_monitor *monitor, char *const *environment);

/* Has this process measured. `answer` gets the absolute path of its folder of records, or else why
 * there is none, or nothing. */
void rf_monitor_join(const struct rf_monitor *monitor, char *const *environment,
                     char answer[PATH_MAX]);

/* Reports a task's end, and waits up to `seconds` for the monitor to hang up. It is safe for root,
 * as it reads nothing. False at once if the user has no monitor of that name. */
bool rf_monitor_report_end(const struct rf_monitor *monitor, struct rf_task_end end,
                           double seconds);
