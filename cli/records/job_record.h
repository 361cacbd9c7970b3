/* The records that say what a job had, and when it ended. Each launch may write one of each. */
#ifndef RANKFIT_CLI_RECORDS_JOB_RECORD_H
#define RANKFIT_CLI_RECORDS_JOB_RECORD_H

#include "planner/job_size.h"
#include "planner/watch.h"

/* `name` is for a run outside Slurm. A size of 0 is one that is not known. */
void rf_job_record_write(const char *folder, const struct rf_watch *watch, double start,
                         struct rf_job_size size, const char *name);
void rf_end_record_write(const char *folder);

#endif
