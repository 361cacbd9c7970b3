/* Writes the records that say what a job had, and when it ended. No process lasts as long as every
 * kind of job, so each launch may write one of each, and the reader joins them. */
#pragma once

#include "planner/ranks/job_size.h"
#include "planner/ranks/monitor_settings.h"

/* `name` is for a run outside Slurm. A size of 0 is one that is not known. Both fail where the disk
 * is full, and without the first record a job has no report. */
bool rf_job_record_write(const char *folder, const struct rf_monitor_settings *settings,
                         double start, struct rf_job_size size, const char *name,
                         struct rf_message *error);
bool rf_end_record_write(const char *folder, struct rf_message *error);
