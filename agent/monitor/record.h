/* Writes a task's `monitor` record, which lib/records/monitor_reader.c reads. It has a `group` line
 * for each rank, and then `sample` and `gpu` lines. These hold totals, so one that is lost costs
 * nothing but detail. */
#pragma once

#include "agent/monitor/gpus.h"
#include "agent/monitor/members.h"
#include "planner/ranks/monitor_settings.h"

struct rf_task_record {
    struct rf_writer writer;
    size_t groups_announced;
    double written; /* This is the time of the last sample that is in it. */
};

void rf_task_record_open(struct rf_task_record *record, const char *folder,
                         const struct rf_monitor_settings *settings,
                         const struct rf_process_tree *tree);
/* `gpus` may be NULL. */
void rf_task_record_write(struct rf_task_record *record, const struct rf_process_tree *tree,
                          const struct rf_gpus_seen *gpus, bool is_last);
