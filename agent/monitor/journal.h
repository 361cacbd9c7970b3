/* A monitor's file. Its samples are totals, so one that is lost costs nothing but detail. */
#pragma once

#include "agent/monitor/gpus.h"
#include "agent/monitor/tree.h"
#include "planner/ranks/monitor_settings.h"

struct rf_journal {
    struct rf_writer writer;
    size_t groups_announced;
    double written; /* the time of the last sample that is in it */
};

void rf_journal_open(struct rf_journal *journal, const char *folder,
                     const struct rf_monitor_settings *watch, const struct rf_process_tree *tree);
void rf_journal_write(struct rf_journal *journal, const struct rf_process_tree *tree,
                      const struct rf_gpu_watches *gpus, bool is_last);
