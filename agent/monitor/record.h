/* Writes a task's `monitor` record, which lib/records/monitor_reader.c reads. It has a `group` line
 * for each rank, then its `sample` lines and its `exit`, and a line for each `pause`.
 *
 * Samples hold totals, so few need to be kept: one for each tenth by which a rank has aged. The
 * newest are in the file's tail, which is overwritten, with the `node` and `gpu` lines. */
#pragma once

#include "agent/monitor/node.h"
#include "planner/ranks/monitor_settings.h"

struct rf_task_record {
    struct rf_writer writer;
    size_t groups_announced, pauses_kept;
    bool has_step;  /* The GPUs and the pauses are in one record of the step. */
    double written; /* This is the time of the last sample that is in it. */
};

void rf_task_record_open(struct rf_task_record *record, const char *folder,
                         const struct rf_monitor_settings *settings,
                         const struct rf_process_tree *tree);
/* Whether a rank has begun or ended since it was written. */
bool rf_task_record_has_news(const struct rf_task_record *record,
                             const struct rf_process_tree *tree);
/* Closing the writer flushes the last lines. */
void rf_task_record_write(struct rf_task_record *record, struct rf_process_tree *tree,
                          const struct rf_measured_node *node, bool is_last);
