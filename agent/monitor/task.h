/* One task that the monitor measures: its processes, and the record that their samples go to. */
#pragma once

#include "agent/monitor/memory.h"
#include "agent/monitor/record.h"
#include "agent/monitor/tree.h"
#include "lib/node/monitor_client.h"

struct rf_measured_task {
    pid_t pid;
    uint32_t local_rank;
    bool is_script;
    char *step_folder; /* NULL without records, and for a task that rankfit has started itself */
    double gone_at;    /* It was first missed at this time on CLOCK_BOOTTIME, or is INFINITY. */
    double main_wait;  /* Its main thread had waited this long for a CPU at the last look. */
    struct rf_process_tree tree;
    struct rf_cgroup_meter cgroup_memory;
    struct rf_memory_budget budget;
    struct rf_task_record record;
};

/* Returns the folder of the task's step, which it makes if need be, for the caller to free. */
char *rf_task_folder_open(const struct rf_monitor_settings *settings, struct rf_message *error);

/* The task has to wait meanwhile, as nothing that it has used so far will count. The caller opens
 * the record afterwards. `folder` may be NULL. */
void rf_measured_task_open(struct rf_measured_task *task, pid_t pid,
                           const struct rf_monitor_settings *settings, const char *folder,
                           const struct rf_measured_node *node);
/* Looks whether the task is still there, which is far cheaper than a sample. Returns `gone_at`. */
double rf_measured_task_look(struct rf_measured_task *task);
/* The sample is written if the last line is `pause` seconds old. */
void rf_measured_task_sample(struct rf_measured_task *task, double pause,
                             const struct rf_measured_node *node);
/* Writes the last sample, and how the task has ended. */
void rf_measured_task_close(struct rf_measured_task *task, const struct rf_task_end *end,
                            const struct rf_measured_node *node);
